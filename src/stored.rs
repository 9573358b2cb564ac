//! The versioned envelopes of everything that askroute stores.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{Read, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

/// No value of ours comes near this, so a file that claims to is refused.
const MAX_BYTES: u64 = 512 * 1024 * 1024;

/// Turns the body of one version into that of the next.
pub type Migration = fn(&[u8]) -> Result<Vec<u8>>;

/// The envelope of large values: a name, a format version, and a checksummed, compressed body.
pub struct Format {
    /// Opens the bytes, as in `askroute model 1\n`.
    pub name: &'static str,
    pub version: u32,
}

impl Format {
    pub fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let mut encoder = zstd::Encoder::new(format!("{} {}\n", self.name, self.version).into_bytes(), 3)?;
        encoder.include_checksum(true)?;
        encoder.write_all(&postcard::to_stdvec(value)?)?;
        Ok(encoder.finish()?)
    }

    /// Whether `bytes` are some version of this format.
    pub fn matches(&self, bytes: &[u8]) -> bool {
        self.split(bytes).is_some()
    }

    pub fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        self.decode_migrating(bytes, &[])
    }

    /// Also reads earlier versions. The last of `migrations` leads to the present one.
    pub fn decode_migrating<T: DeserializeOwned>(&self, bytes: &[u8], migrations: &[Migration]) -> Result<T> {
        let Self { name, version } = self;
        let Some((found, compressed)) = self.split(bytes) else { bail!("this is not an {name}") };
        let first_needed = version.checked_sub(found).and_then(|behind| migrations.len().checked_sub(behind as usize));
        let Some(first_needed) = first_needed else {
            bail!("this {name} has format {found}, and this build reads {version}: upgrade askroute");
        };
        let mut body = Vec::new();
        let damaged = || format!("this {name} is damaged");
        zstd::Decoder::with_buffer(compressed)?.take(MAX_BYTES).read_to_end(&mut body).with_context(damaged)?;
        for migration in &migrations[first_needed..] {
            body = migration(&body).with_context(damaged)?;
        }
        postcard::from_bytes(&body).with_context(damaged)
    }

    fn split<'a>(&self, bytes: &'a [u8]) -> Option<(u32, &'a [u8])> {
        let rest = bytes.strip_prefix(self.name.as_bytes())?.strip_prefix(b" ")?;
        let end = memchr::memchr(b'\n', rest)?;
        Some((str::from_utf8(&rest[..end]).ok()?.parse().ok()?, &rest[end + 1..]))
    }
}

/// Serialises a hash table by its keys, so that equal tables give equal bytes.
pub fn in_order<K: Ord + Serialize, H, S: Serializer>(
    map: &HashMap<K, impl Serialize, H>,
    to: S,
) -> Result<S::Ok, S::Error> {
    let mut entries = Vec::from_iter(map);
    entries.sort_unstable_by_key(|&(key, _)| key);
    to.collect_map(entries)
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file in one step, so that a failure leaves the old one whole.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        if path == Path::new("-") {
            return std::io::stdout().write_all(bytes);
        }
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return std::fs::write(path, bytes);
        }
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The envelope of small stored records: one byte for the format version.
pub struct RecordFormat {
    pub name: &'static str,
    pub version: u8,
}

impl RecordFormat {
    /// No release may use a later one. Text, JSON, Protobuf and Avro seldom begin with these bytes, so a record that
    /// another program wrote is not taken for a newer release's.
    const VERSIONS: RangeInclusive<u8> = 1..=7;

    /// Whether `bytes` begin as some release's records do.
    pub fn is_versioned(bytes: &[u8]) -> bool {
        bytes.first().is_some_and(|version| Self::VERSIONS.contains(version))
    }

    pub fn is_newer(&self, bytes: &[u8]) -> bool {
        Self::is_versioned(bytes) && bytes.first() > Some(&self.version)
    }

    pub fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        // Growing a new vector byte by byte costs several times as much as one copy.
        thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; 16 * 1024]));
        let record = (self.version, value);
        let quick = SCRATCH.with_borrow_mut(|scratch| postcard::to_slice(&record, scratch).map(|bytes| bytes.to_vec()));
        Ok(quick.or_else(|_| postcard::to_stdvec(&record))?)
    }

    pub fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        let Self { name, version } = self;
        let (found, body) = bytes.split_first().with_context(|| format!("a {name} is empty"))?;
        ensure!(found == version, "a {name} has format {found}, and this build reads {version}: upgrade askroute");
        postcard::from_bytes(body).with_context(|| format!("a {name} is damaged"))
    }

    /// Also reads the version before the present one, whose layout is `Earlier`.
    pub fn decode_migrating<T: DeserializeOwned, Earlier: DeserializeOwned + Into<T>>(
        &self,
        bytes: &[u8],
    ) -> Result<T> {
        let earlier = Self { version: self.version - 1, ..*self };
        if bytes.first() == Some(&earlier.version) {
            earlier.decode(bytes).map(Earlier::into)
        } else {
            self.decode(bytes)
        }
    }
}
