//! Fetches a model's files from the Hugging Face hub, by way of a cache.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use tracing::{info, warn};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

use crate::settings::EncoderSettings;
use crate::telemetry::progress;

const PUBLIC_HUB: &str = "https://huggingface.co";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an open connection may stay silent: for the first file, which shows whether the hub is there at all,
/// and for the rest, which a mirror may first have to fetch itself.
const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// One model on the hub.
pub struct Repository<'a> {
    pub name: &'a str,
    /// A commit. Without one, it is the main branch as it stood at the first download.
    pub revision: Option<&'a str>,
    pub files: [&'static str; 3],
}

impl Repository<'_> {
    /// The name goes into a URL and a path, so it may hold nothing that means something in either.
    pub fn is_name(name: &str) -> bool {
        name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model))
    }

    /// Gives `open` a folder that holds the files. If it refuses them, they count as damaged and are fetched again.
    pub fn open<T>(&self, settings: &EncoderSettings, open: impl Fn(&Path) -> Result<T>) -> Result<T> {
        ensure!(self.revision.is_none_or(is_plain), "the base's revision is not a commit");
        let cache = cache(settings)?;
        let folders = self.folders(&cache);
        let open_cached = || {
            let mut whole = folders.iter().filter(|folder| self.files.iter().all(|file| folder.join(file).exists()));
            whole.find_map(|folder| open(folder).inspect_err(|cause| warn!("the cache is damaged: {cause:#}")).ok())
        };
        if let Some(opened) = open_cached() {
            return Ok(opened);
        }
        ensure!(!is_offline(), "HF_HUB_OFFLINE is set, and {} has no sound copy", cache.display());

        // Processes that share the cache take turns, and the next one overwrites what a killed one left half done.
        let staging = cache.join(".downloads").join(self.folder_name());
        let _turn =
            lock(&staging).with_context(|| format!("cannot write to {}: set encoder.cache", cache.display()))?;
        if let Some(opened) = open_cached() {
            return Ok(opened);
        }
        let fetch = || self.download(settings, &staging).and_then(|()| open(&staging));
        let opened = fetch().or_else(|cause| {
            warn!("trying once more: {cause:#}");
            fetch()
        })?;
        fs::create_dir_all(&folders[0])?;
        for file in self.files {
            fs::rename(staging.join(file), folders[0].join(file))?;
        }
        Ok(opened)
    }

    fn folder_name(&self) -> String {
        format!("models--{}", self.name.replace('/', "--"))
    }

    /// Where the files may be, and first where they belong. A commit lies where the hub's other clients keep it too.
    fn folders(&self, cache: &Path) -> Vec<PathBuf> {
        let snapshot = |commit| cache.join(self.folder_name()).join("snapshots").join(commit);
        self.revision.map(snapshot).into_iter().chain([cache.join(self.name)]).collect()
    }

    fn download(&self, settings: &EncoderSettings, folder: &Path) -> Result<()> {
        let hub = Some(settings.hub.clone()).filter(|hub| !hub.is_empty()).or_else(|| variable("HF_ENDPOINT"));
        let hub = hub.as_deref().unwrap_or(PUBLIC_HUB).trim_end_matches('/');
        for (file, patience) in self.files.into_iter().zip([FIRST_READ_TIMEOUT, READ_TIMEOUT, READ_TIMEOUT]) {
            info!(model = self.name, file, "downloading");
            let url = format!("{hub}/{}/resolve/{}/{file}", self.name, self.revision.unwrap_or("main"));
            save(&url, folder, file, patience).with_context(|| format!("cannot fetch {file}"))?;
        }
        Ok(())
    }
}

fn save(url: &str, folder: &Path, file: &str, patience: Duration) -> Result<()> {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(patience));
    let mut request = config.build().new_agent().get(url);
    if let Some(token) = variable("HF_TOKEN") {
        // The client drops this header when the hub redirects it to a storage host.
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let body = request.call()?.into_body();
    let bar = progress(format_args!("Downloading {file}"), body.content_length());
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut fs::File::create(folder.join(file))?)?;
    Ok(())
}

fn lock(staging: &Path) -> io::Result<fs::File> {
    fs::create_dir_all(staging)?;
    let file = fs::File::create(staging.with_added_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

fn cache(settings: &EncoderSettings) -> Result<PathBuf> {
    let folder = |name| variable(name).map(PathBuf::from);
    let caches =
        || folder("XDG_CACHE_HOME").filter(|it| it.is_absolute()).or_else(|| Some(env::home_dir()?.join(".cache")));
    let chosen = Some(settings.cache.clone()).filter(|cache| !cache.as_os_str().is_empty());
    let cache = chosen
        .or_else(|| folder("HF_HUB_CACHE"))
        .or_else(|| Some(folder("HF_HOME")?.join("hub")))
        .or_else(|| Some(caches()?.join("askroute")));
    cache.context("there is no home folder to keep the base model in: set encoder.cache")
}

fn is_offline() -> bool {
    variable("HF_HUB_OFFLINE").is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "on" | "yes" | "true"))
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn is_plain(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
}
