//! Prints what the encoder or its bare base makes of each thread of a file, for the scripts here.

use std::path::PathBuf;

use anyhow::{Result, bail};
use askroute::intake::{BadLines, read_threads};
use askroute::review::encoder::{Base, Encoder};
use askroute::settings::Settings;
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "give `embed` or `assess`, then `english` or `other`, then threads files";

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let [job, language, paths @ ..] = &arguments[..] else {
        eprintln!("{USAGE}");
        return Ok(());
    };
    let (settings, is_english) = (Settings::load(None, &[])?.encoder, language == "english");
    let threads = read_threads(&Vec::from_iter(paths.iter().map(PathBuf::from)), &BadLines::default())?;
    let questions = Vec::from_iter(threads.iter().map(|thread| (thread, is_english)));
    match job.as_str() {
        "embed" => {
            let base = Base::load(&settings, is_english)?;
            for (thread, embedding) in threads.iter().zip(base.embed(&threads)?) {
                let text = format!("{}\n{}", thread.title, thread.plain_body().text);
                println!("{}", json!({"text": text, "text_tokens": base.tokens(&text)?, "embedding": embedding}));
            }
        }
        "assess" => {
            for (thread, opinion) in threads.iter().zip(Encoder::load(&settings)?.assess(&questions)?) {
                let (subjective, no_question) = opinion.map(|it| (it.p_subjective, it.p_no_question)).unzip();
                println!("{}", json!({"id": thread.id, "p_subjective": subjective, "p_no_question": no_question}));
            }
        }
        _ => bail!(USAGE),
    }
    Ok(())
}
