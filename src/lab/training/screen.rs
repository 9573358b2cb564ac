//! Trains the screen: English against other languages, and posts that ask against those that do not.

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::Labels;
use super::case::Case;
use super::view::TrainedView;
use crate::model::text::{Features, Zone};
use crate::model::thread::WholeThread;
use crate::model::{Base, Screen};

/// The labelled posts cover some twenty languages. Made-up words stand for all the others, so that a text of
/// unfamiliar words is not taken for English.
const MADE_UP_TEXTS: usize = 4000;

/// Short English words that other languages spell alike, and so must not be enough to make a text English.
const HOMOGRAPHS: [&str; 16] =
    ["a", "i", "on", "is", "in", "to", "no", "me", "so", "an", "do", "was", "we", "of", "at", "for"];

pub fn fit_screen(english: &[WholeThread], foreign: &[WholeThread], labels: &Labels) -> Result<Screen> {
    ensure!(english.iter().any(|thread| labels.asks_nothing(thread)), "no English post is labelled no_question");
    let (mut features, mut random) = (Features::default(), Rng::with_seed(0));
    let mut case = |title: &str, body: &str, target: bool| {
        Case::of_question(features.read_question(title, body).to_kept(), target.into())
    };
    let (mut languages, mut asking) = (Vec::new(), Vec::new());
    for (thread, is_foreign) in english.iter().map(|thread| (thread, false)).chain(foreign.iter().map(|t| (t, true))) {
        let (title, body) = (thread.plain_title(), thread.plain_body().text);
        languages.push(case(&title, &body, is_foreign));
        // Short texts are the hard ones, and a title alone makes one more.
        languages.extend((!title.is_empty() && !body.is_empty()).then(|| case(&title, "", is_foreign)));
        asking.extend((!is_foreign).then(|| case(&title, &body, labels.asks_nothing(thread))));
    }
    for _ in 0..MADE_UP_TEXTS {
        let body = String::from_iter((0..random.usize(..3)).map(|_| made_up_sentence(&mut random)));
        languages.push(case(&made_up_sentence(&mut random), &body, true));
    }
    Ok(Screen::new(&fit(&languages), &fit(&asking)))
}

fn fit(cases: &[Case]) -> Base {
    let linear = TrainedView::fit(cases, Case::question, None).linear;
    Base::quantise(|zone: Zone, bucket| linear.weights[bucket][zone as usize], linear.bias, 0.0)
}

fn made_up_sentence(random: &mut Rng) -> String {
    let words = Vec::from_iter((0..random.usize(3..14)).map(|_| {
        if random.u8(..5) == 0 {
            return HOMOGRAPHS[random.usize(..HOMOGRAPHS.len())].into();
        }
        let length = random.usize(2..9);
        String::from_iter((0..length).map(|_| random.lowercase()))
    }));
    words.join(" ") + ["? ", ". ", " "][random.usize(..3)]
}
