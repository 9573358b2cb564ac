//! Prints what the base model makes of each thread of a file, then the encoder's rate. `compare.py` reads both.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use askroute::encoder::{Base, Encoder};
use askroute::intake::{BadLines, read_threads};
use askroute::settings::Settings;
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let Some(job) = arguments.next() else {
        eprintln!("the encoder's benchmark is run by benches/encoder/compare.py");
        return Ok(());
    };
    let path = PathBuf::from(arguments.next().context("give `embed` or `time`, then a threads file")?);
    let (settings, threads) = (Settings::load(None, &[])?.encoder, read_threads(&[path], &BadLines::default())?);
    let threads = Vec::from_iter(&threads);
    if job == "embed" {
        let base = Base::load(&settings)?;
        for (thread, embedding) in threads.iter().zip(base.embed(&threads)) {
            let text = format!("{}\n{}", thread.plain_title(), thread.plain_body().text);
            println!("{}", json!({"text": text, "text_tokens": base.tokens(&text), "embedding": embedding}));
        }
    } else {
        let encoder = Encoder::load(&settings)?;
        let threads = Vec::from_iter(threads.into_iter().map(|thread| (thread, true)));
        encoder.assess(&threads[..threads.len().min(8)])?;
        let start = Instant::now();
        let assessed = encoder.assess(&threads)?.len();
        println!("{}", assessed as f64 / start.elapsed().as_secs_f64());
    }
    Ok(())
}
