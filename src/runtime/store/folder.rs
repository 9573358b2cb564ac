//! The state folder: one store for each shard that this instance holds, or held a short while ago.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use super::Store;

/// A shard often comes back after a rebalance. But its next owner's deletions do not reach our copy, so that must go.
const KEEP_UNOWNED: Duration = Duration::from_secs(300);

pub struct StateFolder {
    path: PathBuf,
    /// Names this instance's transactions, so that a restart aborts what it left open.
    pub instance: String,
    /// Changes when unsynced writes may have been lost.
    boot: String,
    shards: Mutex<BTreeMap<u32, Use>>,
    claims: Mutex<BTreeMap<u32, Weak<()>>>,
    _lock: File,
}

#[derive(Clone, Copy)]
enum Use {
    Held,
    UnownedSince(Instant),
}

/// The right to use one shard's files.
pub struct Lease {
    folder: Arc<StateFolder>,
    shard: u32,
}

/// While it lives, it asks the standby to give up its lease on a shard.
pub struct Claim {
    _alive: Arc<()>,
}

impl StateFolder {
    pub fn open(path: &Path) -> Result<Arc<Self>> {
        Self::try_open(path).with_context(|| unusable(path)).map(Arc::new)
    }

    fn try_open(path: &Path) -> Result<Self> {
        // It holds users' text.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let mut lock = File::options().read(true).append(true).create(true).open(path.join("instance"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another askroute is using it: give each its own --state-dir"),
            locked => locked?,
        }
        if lock.metadata()?.len() == 0 {
            lock.write_all(&fastrand::u64(..).to_le_bytes())?;
        }
        let mut bytes = Vec::new();
        File::open(path.join("instance"))?.take(8).read_to_end(&mut bytes)?;
        let mut shards = BTreeMap::new();
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name();
            let shard =
                name.to_str().and_then(|name| name.strip_prefix("home-")?.split(['-', '.']).next()?.parse().ok());
            shards.extend(shard.map(|shard: u32| (shard, Use::UnownedSince(Instant::now()))));
        }
        let boot = match cfg!(target_os = "linux") {
            true => fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().into(),
            false => fastrand::u64(..).to_string(),
        };
        let instance = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self {
            path: path.into(),
            instance,
            boot,
            shards: Mutex::new(shards),
            claims: Mutex::default(),
            _lock: lock,
        })
    }

    pub fn claim(&self, shard: u32) -> Claim {
        let mut claims = self.claims.lock();
        let alive = claims.get(&shard).and_then(Weak::upgrade).unwrap_or_default();
        claims.insert(shard, Arc::downgrade(&alive));
        Claim { _alive: alive }
    }

    pub fn is_claimed(&self, shard: u32) -> bool {
        self.claims.lock().get(&shard).is_some_and(|claim| claim.strong_count() > 0)
    }

    /// Nothing while the standby or another worker has yet to let go of the shard.
    pub fn lease(self: &Arc<Self>, shard: u32) -> Option<Lease> {
        match self.shards.lock().insert(shard, Use::Held) {
            Some(Use::Held) => None,
            _ => Some(Lease { folder: self.clone(), shard }),
        }
    }

    /// Names this folder in the error of a store, such as a full disk's.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        if error.is::<rusqlite::Error>() { error.context(unusable(&self.path)) } else { error }
    }

    /// Deletes the stores that nobody here has owned for a while.
    pub fn tidy(&self) -> Result<()> {
        let is_abandoned =
            |_: &u32, used: &mut Use| matches!(used, Use::UnownedSince(at) if at.elapsed() > KEEP_UNOWNED);
        self.shards.lock().extract_if(.., is_abandoned).try_for_each(|(shard, _)| self.delete(shard))
    }

    fn delete(&self, shard: u32) -> Result<()> {
        for name in [".db-journal", ".db", "-text.db-journal", "-text.db"].map(|end| format!("home-{shard}{end}")) {
            match fs::remove_file(self.path.join(&name)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot delete {name}"))?,
            }
        }
        Ok(())
    }
}

fn unusable(path: &Path) -> String {
    format!("cannot use the state folder {}", path.display())
}

impl Lease {
    pub fn boot(&self) -> &str {
        &self.folder.boot
    }

    pub fn open(&self) -> Result<Store> {
        let [rows, texts] = [".db", "-text.db"].map(|end| self.folder.path.join(format!("home-{}{end}", self.shard)));
        Store::open(&rows, &texts).with_context(|| format!("cannot open {}", rows.display()))
    }

    pub fn delete(&self) -> Result<()> {
        self.folder.delete(self.shard)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.folder.shards.lock().insert(self.shard, Use::UnownedSince(Instant::now()));
    }
}

#[cfg(test)]
mod tests {
    use super::super::texts::Texts;
    use super::*;

    #[test]
    fn a_full_disk_is_reported_with_the_folder() {
        let path = tempfile::tempdir().unwrap();
        let (folder, texts) = (StateFolder::open(path.path()).unwrap(), Texts::open(&path.path().join("t")).unwrap());
        texts.0.statement("PRAGMA max_page_count = 4").unwrap().query_row([], |_| Ok(())).unwrap();
        let message = format!("{:#}", folder.explain(texts.add(&1.into(), &[0; 100_000]).unwrap_err()));
        assert!(message.contains("disk is full") && message.contains(path.path().to_str().unwrap()), "{message}");
    }
}
