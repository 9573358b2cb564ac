//! The whole way of an online lesson, without the broker, for `scripts/bench`: each thread of a file is read, scored,
//! written as a record of the lesson log, read back and learned. Prints what the learner then holds, and
//! the time of the last two steps, which are all that other instances spend on a lesson.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use askroute::intake::{BadLines, ThreadsFile};
use askroute::model::learning::{Bag, Lesson, Update};
use askroute::model::text::Features;
use askroute::model::thread::WholeThread;
use askroute::model::{Evidence, Model};
use askroute::runtime::{LessonRecord, ModelReplica};
use askroute::settings::Settings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    // A plain `cargo bench` runs every target.
    let Some(path) = std::env::args().skip(1).find(|arg| arg != "--bench") else { return Ok(()) };
    let (settings, bad_lines, mut features) = (Settings::default(), BadLines::default(), Features::default());
    let mut replica = ModelReplica::new(Model::load(None)?, &settings)?;
    let mut learning = Duration::ZERO;
    for question in ThreadsFile::open(Path::new(&path), &bad_lines)?.threads() {
        let question = WholeThread { answers: Vec::new(), ..question? };
        let evidence = Evidence::of_thread(&question, replica.learner().model(), &settings.signals, &mut features);
        let lesson = Lesson {
            thread: question.id.context("a thread has no id")?,
            question: Bag::new(features.first(Bag::MAX_FEATURES)),
            answers: Bag::default(),
            evidence,
            label: question.label,
            origin: Default::default(),
            first_p: 0.5,
            embedding: None,
            settings: None,
            section: Default::default(),
        };
        let update = Update::new(None, Some(lesson)).context("a new lesson changed nothing")?;
        let record = LessonRecord::Lesson(Box::new(update)).to_bytes()?;
        let started = Instant::now();
        replica.apply(replica.version(), &LessonRecord::from_bytes(&record)?);
        learning += started.elapsed();
    }
    println!("{}", serde_json::json!({"model": replica.describe()?, "learning_seconds": learning.as_secs_f64()}));
    Ok(bad_lines.verdict()?)
}
