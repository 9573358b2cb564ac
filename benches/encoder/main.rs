//! Prints what the encoder or its bare base makes of each thread of a file, or the encoder's rate, for the scripts here.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use askroute::intake::{BadLines, read_threads};
use askroute::model::thread::WholeThread;
use askroute::review::encoder::{Base, Encoder};
use askroute::settings::{EncoderSettings, Settings};
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "give `embed`, `assess` or `time`, then `english` or `other`, then threads files";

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
        "time" => println!("{}", time(&settings, &questions, is_english)?),
        _ => bail!(USAGE),
    }
    Ok(())
}

fn time(settings: &EncoderSettings, questions: &[(&WholeThread, bool)], is_english: bool) -> Result<serde_json::Value> {
    let seconds = |job: &dyn Fn() -> Result<()>| {
        let start = Instant::now();
        job().map(|()| start.elapsed().as_secs_f64())
    };
    let encoder = Encoder::load(settings)?;
    let loading = seconds(&|| encoder.prepare(is_english))?;
    let together = seconds(&|| encoder.assess(questions).map(drop))?;
    let alone = questions.chunks(1).map(|question| seconds(&|| encoder.assess(question).map(drop)));
    let mut alone: Vec<f64> = alone.collect::<Result<_>>()?;
    alone.sort_by(f64::total_cmp);
    let percentile_ms = |percent: usize| alone.get(alone.len() * percent / 100).map(|seconds| 1e3 * seconds);
    Ok(json!({
        "loading_seconds": loading,
        "questions_per_second": questions.len() as f64 / together,
        "alone_p50_ms": percentile_ms(50),
        "alone_p99_ms": percentile_ms(99),
    }))
}
