//! Why a model judged a thread as it did.

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::{Evidence, Inputs, LocalModel, is_chatter, rounded};
use crate::contract::{Orientation, Signal};
use crate::model::text::{Features, Named, Plain, Zone};
use crate::model::thread::WholeThread;
use crate::settings::SignalSettings;

/// Contributions that add up to the decision's log-odds. Above zero means subjective.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub log_odds: f64,
    /// The largest first.
    pub contributions: Vec<Contribution>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Contribution {
    #[serde(flatten)]
    pub cause: Cause,
    pub log_odds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    /// A word or a pair of words, where `^` is the start of a sentence.
    Words {
        text: String,
        zone: Zone,
    },
    /// All the words that are not listed.
    OtherWords,
    /// Where the model starts from, before it reads a word.
    Prior,
    /// What the community's own counts make of the words, and its heads of the embedding.
    Learned,
    /// That there are answers, and how many.
    Answered,
    Signal {
        signal: Signal,
        says: Orientation,
    },
    /// How far another model's opinion moved the question view.
    Assessment,
}

impl Explanation {
    /// How many words an explanation lists unless asked otherwise.
    pub const WORDS: usize = 10;

    pub fn by_assessment(log_odds: f64) -> Self {
        let all = Contribution { cause: Cause::Assessment, log_odds: rounded(log_odds) };
        Self { log_odds: all.log_odds, contributions: Vec::from_iter((all.log_odds != 0.0).then_some(all)) }
    }
}

impl LocalModel<'_> {
    /// `evidence` must come from this thread and this model. Answers are explained if it has any.
    pub fn explain(
        self,
        thread: &WholeThread,
        evidence: &Evidence,
        settings: &SignalSettings,
        words: usize,
    ) -> Explanation {
        let evidence = &self.fusion().blend(&self.in_force(evidence));
        let signals = evidence.tally.signals(settings);
        let inputs = Inputs::new(evidence, &signals);
        let (terms, weight) = (self.fusion().terms(&inputs), |place: usize| f64::from(self.fusion().weights[place]));
        let by_question = 1.0 + weight(Inputs::QUESTION) * inputs.values[Inputs::ANSWERED];
        let by_answers = weight(Inputs::ANSWERS) * inputs.values[Inputs::ANSWERED]
            + weight(Inputs::MANY_ANSWERS) * inputs.values[Inputs::CROWD];
        let both = |question: f32, answers: f32| by_question * f64::from(question) + by_answers * f64::from(answers);
        let answers = evidence.answers.unwrap_or_default();
        let bases = [self.fusion().question.base, self.fusion().answers.base];
        let prior = both(bases[0] * self.shared.base.question_bias, bases[1] * self.shared.base.answer_bias);

        let mut causes = self.words(thread, by_question * f64::from(bases[0]), by_answers * f64::from(bases[1]));
        sort(&mut causes);
        causes.truncate(words);
        let listed: f64 = causes.iter().map(|(_, log_odds)| log_odds).sum();
        causes.extend([
            (Cause::OtherWords, both(evidence.question.base, answers.base) - prior - listed),
            (Cause::Prior, prior),
            (Cause::Learned, both(evidence.question.learned + evidence.correction, answers.learned)),
            (Cause::Answered, terms[Inputs::ANSWERED] + terms[Inputs::CROWD]),
            (
                Cause::Assessment,
                by_question * (inputs.question - f64::from(evidence.correction) - evidence.question.log_odds()),
            ),
        ]);
        let signal = |(signal, says)| (Cause::Signal { signal, says }, terms[Inputs::signal(signal, says)]);
        causes.extend(signals.fired().map(signal));
        sort(&mut causes);
        let all = causes.into_iter().map(|(cause, log_odds)| Contribution { cause, log_odds: rounded(log_odds) });
        Explanation {
            log_odds: rounded(self.fusion().log_odds(&inputs)),
            contributions: all.filter(|contribution| contribution.log_odds != 0.0).collect(),
        }
    }

    /// What each word and pair adds.
    fn words(self, thread: &WholeThread, by_question: f64, by_answers: f64) -> Vec<(Cause, f64)> {
        let question = Features::name_question(&thread.plain_title(), &thread.plain_body().text);
        let answers = thread.answers.iter().filter(|_| by_answers != 0.0);
        let answers = answers.map(|answer| Plain::new(&answer.body, thread.body_format).text);
        let answers = answers.filter(|text| !is_chatter(text)).map(|text| Features::name_answer(&text));
        let answers = Vec::from_iter(answers.filter(|named| !named.is_empty()));
        let by_answer = by_answers / answers.len() as f64;
        let (mut words, mut places) = (Vec::<(Cause, f64)>::new(), HashMap::default());
        for (mut named, share) in answers.into_iter().map(|named| (named, by_answer)).chain([(question, by_question)]) {
            let mut seen = HashSet::default();
            named.retain(|named| seen.insert((named.zone, named.bucket)));
            let value = share / (named.len() as f64).sqrt();
            for Named { zone, bucket, text } in named {
                let place = *places.entry((zone, text.clone())).or_insert_with(|| {
                    words.push((Cause::Words { text, zone }, 0.0));
                    words.len() - 1
                });
                words[place].1 += value * f64::from(self.shared.base.weight(zone, bucket));
            }
        }
        words
    }
}

fn sort(causes: &mut [(Cause, f64)]) {
    causes.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::CommunityKey;
    use crate::model::thread::Answer;
    use crate::model::{Base, Counts, Head, Learned, Model, sigmoid};
    use crate::settings::Settings;

    fn explain(model: &Model, thread: &WholeThread, assessment: Option<f32>, words: usize) -> (Explanation, f64) {
        let signals = Settings::default().signals;
        let correction = assessment.map_or(0.0, |_| 0.4);
        let evidence = Evidence {
            assessment,
            correction,
            ..Evidence::of_thread(thread, model, &signals, &mut Features::default())
        };
        let model = model.unnamed();
        (model.explain(thread, &evidence, &signals, words), model.judge(&evidence, &signals).p_subjective)
    }

    #[test]
    fn each_word_gets_its_weight_over_the_root_of_their_number() {
        let tea = Features::name_question("Tea", "")[0].bucket as usize;
        let base = Base::quantise(|_, bucket| if bucket == tea { 6.0 } else { 0.0 }, -1.0, 0.0);
        let thread = WholeThread { title: "Hot tea".into(), ..WholeThread::default() };
        let (explanation, _) = explain(&Model { base, ..Model::default() }, &thread, None, 1);
        let expected = [(Cause::Words { text: "tea".into(), zone: Zone::Lone }, 3.0), (Cause::Prior, -1.0)];
        assert_eq!(explanation.contributions, expected.map(|(cause, log_odds)| Contribution { cause, log_odds }));
        assert_eq!(explanation.log_odds, 2.0);
    }

    #[test]
    fn every_kind_of_cause_adds_up_to_the_decision() {
        let answer = |body: &str, score| Answer { body: body.into(), score: Some(score), ..Answer::default() };
        let thread = WholeThread {
            title: "Which café is nicest?".into(),
            body: "I like cake. I like tea. Any recommendations?".into(),
            answers: vec![answer("I love the corner one.", 9), answer("", 0), answer("I use https://a.example", 1)],
            ..WholeThread::default()
        };
        let mut model = Model::load(None).unwrap();
        let mut learned = Learned { fusion: model.fusion.clone(), ..Learned::default() };
        for (text, orientation) in [("I like cake.", Orientation::Subjective), ("Define it", Orientation::Objective)] {
            let buckets = Vec::from_iter(Features::default().read_answer(text).buckets());
            learned.question_counts.add(&buckets, orientation, 50 * Counts::UNIT);
        }
        (learned.fusion.question.base, learned.fusion.question.learned) = (0.7, 0.2);
        learned.heads.add(Head { encoder: 1, weights: vec![1.0], bias: 0.0 });
        model.communities.insert(CommunityKey::UNNAMED, learned);
        for words in [3, usize::MAX] {
            let (Explanation { log_odds, contributions }, p_subjective) = explain(&model, &thread, Some(0.2), words);
            assert!((sigmoid(log_odds) - p_subjective).abs() < 1e-3);
            assert!((contributions.iter().map(|part| part.log_odds).sum::<f64>() - log_odds).abs() < 2e-3);
            let size =
                |cause| contributions.iter().find(|part| part.cause == cause).map_or(0.0, |part| part.log_odds.abs());
            let vote = Cause::Signal { signal: Signal::Vote, says: Orientation::Objective };
            assert!(
                [Cause::Learned, Cause::Assessment, Cause::Answered, vote].map(size).iter().all(|&size| size > 0.0)
            );
            // With every word listed, only rounding is left over.
            assert_eq!(size(Cause::OtherWords) < 1e-3, words == usize::MAX);
        }
    }
}
