//! Two checks that come before any model's answer: whether a post is in English, and whether it asks anything.
//!
//! Both are linear in the fast model's features. They belong to the binary, so they serve a model of any age or origin.

use std::sync::LazyLock;

use anyhow::Result;
use prefetch_index::prefetch_index;
use serde::{Deserialize, Serialize};

use super::Base;
use crate::model::text::{Bucket, Features, Zone};
use crate::model::thread::WholeThread;
use crate::stored::Format;

const FORMAT: Format = Format { name: "askroute screen", version: 1 };

const QUESTION_ZONES: [Zone; 4] = [Zone::Lone, Zone::Title, Zone::Asking, Zone::Context];

/// Each pair of numbers here is for "not English" and for "asks nothing".
#[derive(Serialize, Deserialize)]
pub struct Screen {
    tables: [ZoneWeights; QUESTION_ZONES.len()],
    biases: [f32; 2],
}

#[derive(Serialize, Deserialize)]
struct ZoneWeights {
    /// A pair of signed bytes for each bucket. Scoring waits on memory, and this way one read serves both checks.
    #[serde(with = "serde_bytes")]
    steps: Vec<u8>,
    /// The weight of one step.
    scales: [f32; 2],
}

/// What the screen makes of a post.
pub struct Screening {
    pub is_english: bool,
    /// The log-odds that it asks nothing, which mean something only in English.
    pub no_question: f32,
}

impl Screen {
    pub fn new(foreign: &Base, no_question: &Base) -> Self {
        let table = |zone| {
            let [(first, first_scale), (second, second_scale)] = [foreign, no_question].map(|base| base.steps(zone));
            let steps = first.iter().zip(second).flat_map(|(&first, &second)| [first, second]).collect();
            ZoneWeights { steps, scales: [first_scale, second_scale] }
        };
        Self { tables: QUESTION_ZONES.map(table), biases: [foreign.question_bias, no_question.question_bias] }
    }

    pub fn built_in() -> &'static Self {
        static SCREEN: LazyLock<Screen> = LazyLock::new(|| {
            FORMAT.decode(include_bytes!("../../models/screen.askroute")).expect("the built-in screen is whole")
        });
        &SCREEN
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(self)
    }

    pub fn check(&self, post: &Features) -> Screening {
        let mut sums = [0.0; 2];
        for (table, zone) in self.tables.iter().zip(QUESTION_ZONES) {
            let (pairs, mut steps) = (table.steps.as_chunks::<2>().0, [0; 2]);
            for &bucket in post.zone(zone) {
                steps[0] += i32::from(pairs[bucket as usize][0].cast_signed());
                steps[1] += i32::from(pairs[bucket as usize][1].cast_signed());
            }
            sums = [0, 1].map(|check| sums[check] + table.scales[check] * steps[check] as f32);
        }
        let [foreign, no_question] = [0, 1].map(|check| sums[check] * post.value() + self.biases[check]);
        Screening { is_english: foreign < 0.0, no_question }
    }

    /// For [`Features::read_question_ahead`].
    pub fn prefetch(&self, zone: Zone) -> impl Fn(Bucket) {
        let pairs = self.tables[zone as usize].steps.as_chunks::<2>().0;
        move |bucket| prefetch_index(pairs, bucket as usize)
    }

    pub fn is_english(&self, question: &Features) -> bool {
        self.check(question).is_english
    }

    /// The same for a question that has not been read yet.
    pub fn finds_english<A: Default>(&self, question: &WholeThread<A>, features: &mut Features) -> bool {
        self.is_english(features.read_question(&question.plain_title(), &question.plain_body().text))
    }
}
