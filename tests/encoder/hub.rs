//! Downloads, from a stand-in for the hub.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::{fs, thread};

use anyhow::Result;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::command::Outcome;
use crate::tiny;

/// What the stand-in does to its next reply that holds the weights.
#[derive(Clone, Copy)]
enum Mishap {
    BreakOff,
    FlipBit,
}

/// Serves the tiny model as `test/tiny`.
struct Hub {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    fn start(mishaps: &[Mishap]) -> Result<Self> {
        let (listener, files) = (TcpListener::bind("127.0.0.1:0")?, tiny::files()?);
        let hub = Self { url: format!("http://{}", listener.local_addr()?), requests: Arc::default() };
        let (requests, mut mishaps) = (hub.requests.clone(), Vec::from(mishaps).into_iter());
        thread::spawn(move || -> Result<()> {
            for stream in listener.incoming() {
                let mut stream = stream?;
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: String = lines.take_while(|line| !line.is_empty()).map(|line| line + "\n").collect();
                requests.lock().push(request.clone());
                let file =
                    files.iter().find(|(name, _)| request.contains(&format!(" /test/tiny/resolve/main/{name} ")));
                let (status, mut body) = file.map_or((404, Vec::new()), |(_, bytes)| (200, bytes.clone()));
                let length = body.len();
                write!(stream, "HTTP/1.1 {status} \r\nContent-Length: {length}\r\nConnection: close\r\n\r\n")?;
                match request.contains("model.safetensors").then(|| mishaps.next()).flatten() {
                    Some(Mishap::BreakOff) => body.truncate(length / 2),
                    Some(Mishap::FlipBit) => body[length - 4] ^= 1,
                    None => {}
                }
                stream.write_all(&body)?;
            }
            Ok(())
        });
        Ok(hub)
    }
}

/// A user with an empty cache, and an encoder file that names `test/tiny` as its base.
struct User(TempDir);

impl User {
    fn new() -> Result<Self> {
        let user = Self(tempfile::tempdir()?);
        fs::write(user.0.path().join("q.csv"), crate::LABELLED)?;
        let train = "train --encoder q.csv --output tiny --set encoder.fresh=true --set encoder.base=test/tiny";
        finish(user.start(train, &Hub::start(&[])?.url, &[])?)?.lines(0);
        fs::remove_dir_all(user.0.path().join("home"))?;
        Ok(user)
    }

    fn start(&self, line: &str, endpoint: &str, variables: &[(&str, &str)]) -> Result<Child> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_askroute"));
        command.args(line.split_whitespace()).current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env_clear().env("HF_HOME", "home").env("HF_ENDPOINT", endpoint).envs(variables.iter().copied());
        Ok(command.spawn()?)
    }

    fn download(&self, endpoint: &str, variables: &[(&str, &str)]) -> Result<Outcome> {
        finish(self.start(DOWNLOAD, endpoint, variables)?)
    }

    fn cached(&self, file: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("home/hub/test/tiny").join(file)
    }

    fn has_sound_copy(&self) -> Result<bool> {
        Ok(tiny::files()?.iter().all(|(name, bytes)| fs::read(self.cached(name)).is_ok_and(|kept| kept == *bytes)))
    }
}

const DOWNLOAD: &str = "download --set encoder.path=tiny";

fn finish(child: Child) -> Result<Outcome> {
    let output = child.wait_with_output()?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    Ok(Outcome { code: output.status.code(), stdout, stderr })
}

#[test]
fn a_base_is_fetched_once_with_the_token_however_many_ask_at_the_same_time() -> Result<()> {
    let (user, hub) = (User::new()?, Hub::start(&[])?);
    for child in [(); 3].map(|()| user.start(DOWNLOAD, &hub.url, &[("HF_TOKEN", "sesame")])) {
        let outcome = finish(child?)?;
        assert!(outcome.lines(0).is_empty() && !outcome.stderr.contains("sesame"));
    }
    assert!(user.has_sound_copy()?);
    let requests = hub.requests.lock();
    assert!(requests.iter().all(|request| request.contains("authorization: Bearer sesame")), "{requests:?}");
    assert_eq!(requests.len(), 3, "one for each file");
    Ok(())
}

#[test]
fn a_transfer_that_breaks_off_or_arrives_damaged_is_repeated() -> Result<()> {
    for mishap in [Mishap::BreakOff, Mishap::FlipBit] {
        let user = User::new()?;
        user.download(&Hub::start(&[mishap])?.url, &[])?.lines(0);
        assert!(user.has_sound_copy()?);
    }
    Ok(())
}

#[test]
fn a_download_that_stays_damaged_is_refused_and_not_kept() -> Result<()> {
    let user = User::new()?;
    let outcome = user.download(&Hub::start(&[Mishap::FlipBit; 2])?.url, &[])?;
    outcome.assert_says(&["cannot get test/tiny", "checksum"]);
    assert!(outcome.lines(1).is_empty() && !user.cached("model.safetensors").exists());
    Ok(())
}

#[test]
fn each_file_that_is_damaged_in_the_cache_is_fetched_again() -> Result<()> {
    let (user, hub) = (User::new()?, Hub::start(&[])?);
    user.download(&hub.url, &[])?.lines(0);
    for (name, bytes) in tiny::files()? {
        fs::write(user.cached(name), &bytes[..bytes.len() - 1])?;
        user.download(&hub.url, &[])?.assert_says(&["damaged", "no more downloads"]);
        assert!(user.has_sound_copy()?, "{name}");
    }
    Ok(())
}

#[test]
fn offline_only_the_cache_is_used() -> Result<()> {
    let (user, hub, offline) = (User::new()?, Hub::start(&[])?, [("HF_HUB_OFFLINE", "1")]);
    user.download(&hub.url, &offline)?.assert_says(&["HF_HUB_OFFLINE is set", "set encoder.base to a folder"]);
    user.download(&Hub::start(&[])?.url, &[])?.lines(0);
    user.download(&hub.url, &offline)?.lines(0);
    assert!(hub.requests.lock().is_empty());
    Ok(())
}

#[test]
fn settings_come_before_the_hubs_variables() -> Result<()> {
    let (user, chosen, ignored) = (User::new()?, Hub::start(&[])?, Hub::start(&[])?);
    let line = format!("{DOWNLOAD} --set encoder.hub={}/ --set encoder.cache=ours", chosen.url);
    finish(user.start(&line, &ignored.url, &[])?)?.lines(0);
    assert!(ignored.requests.lock().is_empty() && !user.has_sound_copy()?);
    assert!(user.0.path().join("ours/test/tiny/model.safetensors").exists());
    Ok(())
}

#[test]
fn a_built_in_base_is_asked_for_by_commit() -> Result<()> {
    let (user, hub) = (User::new()?, Hub::start(&[])?);
    finish(user.start("download", &hub.url, &[])?)?.assert_says(&["cannot fetch config.json", "404"]);
    let path = "/intfloat/e5-small-v2/resolve/ffb93f3bd4047442299a41ebb6fa998a38507c52/config.json";
    assert!(hub.requests.lock()[0].contains(path));
    Ok(())
}

#[test]
fn a_hub_that_is_down_is_refused_with_the_way_round_it() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || listener.incoming().for_each(drop));
    let outcome = User::new()?.download(&url, &[])?;
    assert!(outcome.lines(1).is_empty());
    outcome.assert_says(&["cannot fetch config.json", "set encoder.base to a folder"]);
    Ok(())
}
