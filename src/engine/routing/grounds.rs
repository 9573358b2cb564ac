//! What is known about a thread, and the route that follows from it.

use serde::{Deserialize, Serialize};

use super::{Post, Reading};
use crate::contract::{Reason, Route, Signals, Views};
use crate::model::signals::Tally;
use crate::model::text::Features;
use crate::model::thread::WholeThread;
use crate::model::{
    ASSESSMENT_SHARE, Evidence, Explanation, LocalModel, Model, Opinion, TextScore, Verdict, WeighedOpinion, logit,
    sigmoid,
};
use crate::settings::Settings;

/// From this probability on, a post counts as asking nothing. It is below a half because an announcement costs more
/// at the bot than a question costs with people.
const NO_QUESTION_THRESHOLD: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grounds {
    pub reading: Reading,
    /// The mean over the answers that have text, chatter aside.
    pub answers: Option<TextScore>,
    pub tally: Tally,
    /// How many of the answers in `tally` are chatter. They show in the signals, and are no evidence.
    pub chatter: u32,
    pub opinion: Option<WeighedOpinion>,
}

/// What decides the route of a thread that has no label.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Basis {
    Model,
    Rule(Route),
    NoQuestion,
    Unreadable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ruling {
    pub p_subjective: f64,
    /// Its community's.
    pub threshold: f64,
    pub basis: Basis,
    /// Whether a second opinion could well change it.
    pub uncertain: bool,
    pub views: Views,
    pub signals: Signals,
}

impl Grounds {
    /// What is known at the moment of asking.
    pub fn of_question(reading: Reading) -> Self {
        Self {
            reading,
            answers: None,
            tally: Tally { poll: reading.poll, ..Tally::default() },
            chatter: 0,
            opinion: None,
        }
    }

    /// What is known once the answers are in.
    pub fn of_thread(thread: &WholeThread, model: &Model, settings: &Settings, features: &mut Features) -> Self {
        let (answers, tally, chatter) =
            model.of(thread.community_key()).score_answers(thread, &settings.signals, features);
        Self { reading: Post::from(thread).read(model, settings, features), answers, tally, chatter, opinion: None }
    }

    /// Adds a second opinion, with what the community has learned about such opinions.
    pub fn consider(&mut self, opinion: Option<&Opinion>, model: &Model) {
        self.opinion = opinion.map(|opinion| self.local(model).weigh(opinion));
    }

    /// Whether it is sent for a second opinion. Only the question counts, so that early answers change nothing.
    pub fn wants_review(&self, model: &Model, settings: &Settings) -> bool {
        self.opinion.is_none() && Self::of_question(self.reading).judge(model, settings).uncertain
    }

    /// The numbers that the model weighs. Of text that it cannot read, any second opinion takes the base's place.
    pub fn evidence(&self) -> Evidence {
        let assessment = self.opinion.map(|opinion| opinion.p_subjective);
        let evidence = Evidence {
            question: self.reading.score,
            answers: self.answers,
            tally: self.tally.without(self.chatter),
            assessment,
            correction: self.opinion.map_or(0.0, |opinion| opinion.correction),
        };
        if self.reading.is_readable {
            return evidence;
        }
        let base = assessment.map_or(0.0, |p_subjective| logit(p_subjective.into()) as f32);
        Evidence { question: TextScore::new(base, self.reading.score.learned), answers: None, ..evidence }
    }

    pub fn judge(&self, model: &Model, settings: &Settings) -> Ruling {
        let Verdict { mut p_subjective, mut views, signals } =
            self.local(model).judge(&self.evidence(), &settings.signals);
        let signals = if self.chatter == 0 { signals } else { self.tally.signals(&settings.signals) };
        let threshold = settings.routing.threshold_in(self.reading.community);
        let (basis, band) = (self.basis(), settings.routing.uncertain_band);
        if !self.reading.is_readable {
            views.question = None;
            p_subjective = if self.opinion.is_some() { p_subjective } else { 0.5 };
        }
        let doubt = match basis {
            Basis::Model => (p_subjective - threshold).abs(),
            Basis::NoQuestion => (self.p_no_question() - 0.5).max(0.0),
            Basis::Unreadable => 0.0,
            Basis::Rule(_) => f64::INFINITY,
        };
        Ruling { p_subjective, threshold, basis, uncertain: doubt < band, views, signals }
    }

    /// Of a text that the fast model cannot read, its words explain nothing.
    pub fn explain(&self, thread: &WholeThread, model: &Model, settings: &Settings, words: usize) -> Explanation {
        match self.reading.is_readable {
            true => self.local(model).explain(thread, &self.evidence(), &settings.signals, words),
            false => Explanation::by_assessment(logit(self.judge(model, settings).p_subjective)),
        }
    }

    pub fn basis(&self) -> Basis {
        match self.reading.rule {
            Some(route) => Basis::Rule(route),
            None if !self.reading.is_readable && self.opinion.is_none() => Basis::Unreadable,
            None if self.p_no_question() >= NO_QUESTION_THRESHOLD => Basis::NoQuestion,
            None => Basis::Model,
        }
    }

    fn local<'a>(&self, model: &'a Model) -> LocalModel<'a> {
        model.of(self.reading.community)
    }

    fn p_no_question(&self) -> f64 {
        let second = self.opinion.and_then(|opinion| opinion.p_no_question).map(|p| logit(p.into()));
        match (self.reading.no_question.map(f64::from), second) {
            (Some(own), Some(second)) => sigmoid(own + ASSESSMENT_SHARE * (second - own)),
            (own, second) => own.or(second).map_or(0.0, sigmoid),
        }
    }
}

impl Ruling {
    pub fn route(&self) -> Route {
        self.basis.route().unwrap_or(Route::at(self.p_subjective, self.threshold))
    }
}

impl Basis {
    /// Nothing where the probability decides.
    pub fn route(self) -> Option<Route> {
        match self {
            Self::Model => None,
            Self::Rule(route) => Some(route),
            Self::NoQuestion | Self::Unreadable => Some(Route::Users),
        }
    }

    pub fn reason(self) -> Reason {
        match self {
            Self::Model => Reason::Model,
            Self::Rule(_) => Reason::Rule,
            Self::NoQuestion => Reason::NoQuestion,
            Self::Unreadable => Reason::Unreadable,
        }
    }
}
