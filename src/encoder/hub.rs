//! Finds the base model: in a folder, or on the Hugging Face hub by way of a cache.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

use crate::settings::EncoderSettings;
use crate::stored::write_file;
use crate::telemetry::progress;

pub const FILES: [&str; 3] = ["config.json", "vocab.txt", "model.safetensors"];

/// The folder that holds [`FILES`].
pub fn locate(settings: &EncoderSettings) -> Result<PathBuf> {
    let name = &settings.base;
    if Path::new(name).is_dir() {
        return Ok(name.into());
    }
    ensure!(is_model_name(name), "encoder.base is {name:?}, which is neither a folder nor a hub name like owner/model");
    let folder = cache(settings)?.join(name);
    for file in FILES.into_iter().filter(|file| !folder.join(file).exists()) {
        let url = format!("{}/{name}/resolve/main/{file}", settings.hub.trim_end_matches('/'));
        download(&url, &folder, file).with_context(|| {
            let files = FILES.join(", ");
            format!("cannot fetch {file} of {name} (offline, set encoder.base to a folder that holds {files})")
        })?;
    }
    Ok(folder)
}

/// The name goes into a URL and a path, so it may hold nothing that means something in either.
fn is_model_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

fn cache(settings: &EncoderSettings) -> Result<PathBuf> {
    if !settings.cache.as_os_str().is_empty() {
        return Ok(settings.cache.clone());
    }
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let caches = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(caches.context("there is no home folder to keep the base model in: set encoder.cache")?.join("askroute"))
}

/// The file gets its name only once it is whole.
fn download(url: &str, folder: &Path, file: &str) -> Result<()> {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_recv_response(Some(Duration::from_secs(60)))
        .timeout_recv_body(Some(Duration::from_secs(30 * 60)));
    let body = config.build().new_agent().get(url).call()?.into_body();
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}: set encoder.cache", folder.display()))?;
    let (bar, mut bytes) = (progress(format_args!("Downloading {file}"), body.content_length()), Vec::new());
    bar.wrap_read(body.into_reader()).read_to_end(&mut bytes)?;
    write_file(&folder.join(file), &bytes)
}
