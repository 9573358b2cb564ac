//! The one pass over a question's text.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::contract::{BodyFormat, CommunityKey, Route};
use crate::model::signals;
use crate::model::text::{Features, Plain};
use crate::model::thread::WholeThread;
use crate::model::{Model, Screen, Screening, TextScore};
use crate::settings::{Phrases, RoutingSettings, Settings};

static SELF_HARM: LazyLock<Phrases> = LazyLock::new(|| {
    let lines = include_str!("self_harm.txt").lines().filter(|line| !line.starts_with('#'));
    Phrases::new(lines.flat_map(|line| line.split(','))).expect("the built-in phrases are few enough to compile")
});

/// A question as its platform wrote it.
pub struct Post<'a> {
    pub community: CommunityKey,
    pub title: &'a str,
    pub body: &'a str,
    pub body_format: BodyFormat,
    pub category: &'a str,
    pub tags: &'a [String],
    pub poll: bool,
}

/// All that a decision needs from a question, without its text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub community: CommunityKey,
    pub score: TextScore,
    pub poll: bool,
    pub is_english: bool,
    /// Whether the fast model can read it. If not, the base's part of `score` means nothing.
    pub is_readable: bool,
    /// The log-odds that it asks nothing, which the screen can tell only in English.
    pub no_question: Option<f32>,
    /// The route that a rule gives it.
    pub rule: Option<Route>,
}

impl<'a, A: Default> From<&'a WholeThread<A>> for Post<'a> {
    fn from(thread: &'a WholeThread<A>) -> Self {
        let WholeThread { title, body, body_format, category, tags, poll, .. } = thread;
        Self { community: thread.community_key(), title, body, body_format: *body_format, category, tags, poll: *poll }
    }
}

impl Post<'_> {
    /// Leaves the question's features in `features`.
    pub fn read(&self, model: &Model, settings: &Settings, features: &mut Features) -> Reading {
        let (title, body) = (Plain::title(self.title, self.body_format), Plain::new(self.body, self.body_format).text);
        let screen = Screen::built_in();
        let features = features.read_question_ahead(&title, &body, |zone| {
            let (of_base, of_screen) = (model.base.prefetch(zone), screen.prefetch(zone));
            move |bucket| {
                of_base(bucket);
                of_screen(bucket);
            }
        });
        // The search comes first, which leaves the last weights time to arrive.
        let rule = self.rule([&title, &body], &settings.routing);
        let has_words = title.chars().chain(body.chars()).any(char::is_alphabetic);
        let Screening { is_english, no_question } = screen.check(features);
        Reading {
            community: self.community,
            score: model.of(self.community).score_question(features),
            poll: self.poll || signals::is_poll(self.category, self.tags, &settings.signals),
            is_english,
            is_readable: has_words && (is_english || model.literacy.reads_foreign(features)),
            // A model that knows nothing yet learns its platform's posts of every kind, with no help from the screen.
            no_question: (is_english && !model.base.is_blank()).then_some(no_question),
            rule,
        }
    }

    /// Where rules disagree, people win: they can pass a question on, and a bot cannot.
    fn rule(&self, texts: [&str; 2], routing: &RoutingSettings) -> Option<Route> {
        let [to_users, to_factual_qa] = routing
            .rules_in(self.community)
            .map(|mut rules| rules.any(|rule| rule.matches(self.category, self.tags, texts)));
        // Such words count even where the markup makes them a quote or code, so it is the body as written that is searched.
        if (routing.self_harm_to_users && SELF_HARM.occur_in([texts[0], self.body])) || to_users {
            return Some(Route::Users);
        }
        to_factual_qa.then_some(Route::FactualQa)
    }
}
