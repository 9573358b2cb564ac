//! The functions that every event passes through: `cargo bench --bench hot`.

use std::hint::black_box;

use askroute::contract::{BodyFormat, CommunityKey, Event, Orientation};
use askroute::intake::{Decoded, decode};
use askroute::model::learning::Bag;
use askroute::model::text::{Features, Plain};
use askroute::model::{Counts, Evidence, Model};
use askroute::runtime::Replay;
use askroute::settings::Settings;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TITLE: &str = "Is a lever espresso machine worth it for a small kitchen?";
const BODY: &str = "I've used a moka pot for six years, and the gasket has just failed for the third time. \
    A café near me is selling its 1998 lever machine for about $450. It takes 15 minutes to heat up, and I \
    make two cups a day at most. My grinder has 40 mm burrs and won't go very fine. What pressure does a \
    spring lever reach, and does it hold that through the shot? Would you buy it, or save for a pump machine \
    with a PID? I'd also like to hear how much upkeep yours has needed.";

fn marked_up(format: BodyFormat) -> String {
    let (first, rest) = BODY.split_at(BODY.len() / 2);
    match format {
        BodyFormat::Plain => BODY.into(),
        BodyFormat::Html => {
            format!(r#"<p>{first}</p><p><a href="https://example.com/levers">This</a> &amp; {rest}</p>"#)
        }
        BodyFormat::Markdown => format!("{first}\n\n[This](https://example.com/levers) **and** {rest}"),
    }
}

/// A thread's life: a question, three answers, a like and the resolution.
fn records(id: u64) -> Vec<Vec<u8>> {
    let body = marked_up(BodyFormat::Html);
    let mut events = vec![json!({"type": "question", "title": TITLE, "body": body, "body_format": "html"})];
    events.extend((1..=3).map(|id| json!({"type": "answer", "answer_id": id, "body": body, "body_format": "html"})));
    events.extend([json!({"type": "answer", "answer_id": 1, "likes": 4}), json!({"type": "resolved"})]);
    events.iter_mut().for_each(|event| event["question_id"] = id.into());
    events.iter().map(|event| event.to_string().into_bytes()).collect()
}

fn event(record: &[u8]) -> Event {
    match decode(record) {
        Ok(Decoded::Event(event)) => event,
        _ => panic!("the sample is not an event"),
    }
}

fn text(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("text");
    group.throughput(Throughput::Bytes(BODY.len() as u64));
    for (name, format) in [("html", BodyFormat::Html), ("markdown", BodyFormat::Markdown)] {
        let body = marked_up(format);
        group.bench_function(name, |bencher| bencher.iter(|| Plain::new(black_box(&body), format)));
    }
    let mut features = Features::default();
    group.bench_function("features", |bencher| {
        bencher.iter(|| features.read_question(black_box(TITLE), black_box(BODY)).is_empty())
    });
}

fn model(criterion: &mut Criterion) {
    let (settings, mut features) = (Settings::default(), Features::default());
    let mut model = Model::load(None).expect("the built-in model loads");
    let features = features.read_question(TITLE, BODY);
    let bag = || Bag::new(black_box(features).buckets().collect());
    criterion.bench_function("model/bag", |bencher| bencher.iter(bag));
    criterion
        .bench_function("model/score", |bencher| bencher.iter(|| model.unnamed().score_question(black_box(features))));
    let learned = model.communities.entry(CommunityKey::UNNAMED).or_default();
    learned.question_counts.add(bag().buckets(), Orientation::Subjective, Counts::UNIT);
    criterion.bench_function("model/score_with_counts", |bencher| {
        bencher.iter(|| model.unnamed().score_question(black_box(features)))
    });
    let evidence = Evidence { question: model.unnamed().score_question(features), ..Evidence::default() };
    criterion.bench_function("model/judge", |bencher| {
        bencher.iter(|| model.unnamed().judge(black_box(&evidence), &settings.signals))
    });
}

fn engine(criterion: &mut Criterion) {
    let question = &records(0)[0];
    criterion.bench_function("engine/decode", |bencher| bencher.iter(|| event(black_box(question))));

    let (settings, mut ids) = (Settings::default(), 0..);
    let mut replay = Replay::new(Model::load(None).expect("the built-in model loads"), &settings).expect("it starts");
    let mut new_thread = || Vec::from_iter(ids.by_ref().take(1).flat_map(records).map(|record| event(&record)));
    criterion.bench_function("engine/thread", |bencher| {
        let live = |events: Vec<Event>| {
            events.into_iter().for_each(|event| drop(replay.apply(event).expect("the event applies")));
            replay.decisions().count()
        };
        bencher.iter_batched(&mut new_thread, live, criterion::BatchSize::SmallInput)
    });
}

criterion_group!(benches, text, model, engine);
criterion_main!(benches);
