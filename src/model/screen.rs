//! Two checks that come before any model's answer: whether a post is in English, and whether it asks anything.
//!
//! Both are linear in the fast model's features. They belong to the binary, so they serve a model of any age or origin.

use std::sync::LazyLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Base;
use crate::model::text::Features;
use crate::model::thread::WholeThread;
use crate::stored::Format;

const FORMAT: Format = Format { name: "askroute screen", version: 1 };

#[derive(Serialize, Deserialize)]
pub struct Screen {
    pub foreign: Base,
    pub no_question: Base,
}

impl Screen {
    pub fn built_in() -> &'static Self {
        static SCREEN: LazyLock<Screen> = LazyLock::new(|| {
            FORMAT.decode(include_bytes!("../../models/screen.askroute")).expect("the built-in screen is whole")
        });
        &SCREEN
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(self)
    }

    pub fn is_english(&self, question: &Features) -> bool {
        self.foreign.score(question) + self.foreign.question_bias < 0.0
    }

    /// The same for a question that has not been read yet.
    pub fn finds_english<A: Default>(&self, question: &WholeThread<A>, features: &mut Features) -> bool {
        self.is_english(features.read_question(&question.plain_title(), &question.plain_body().text))
    }

    /// The log-odds that an English post asks nothing.
    pub fn no_question(&self, post: &Features) -> f32 {
        self.no_question.score(post) + self.no_question.question_bias
    }
}
