//! The model file.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::base::MAX_MAGNITUDE;
use super::{Fusion, Learned, Model, version_1};
use crate::contract::CommunityKey;
use crate::model::text::Features;
use crate::stored::{self, Format};

const FORMAT: Format = Format { name: "askroute model", version: 2 };

/// What one of the papers' methods learned, where that is not a [`Model`].
pub const BASELINE_FORMAT: Format = Format { name: "askroute baseline", version: 1 };

impl Model {
    /// The model in this file, or the one inside the binary.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path) => Self::from_bytes(&stored::read_file(path)?).with_context(|| path.display().to_string()),
            None => Self::from_bytes(include_bytes!("../../models/default.askroute")),
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        stored::write_file(path, &self.to_bytes()?)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(&(Features::fingerprint(), self))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ensure!(
            !BASELINE_FORMAT.matches(bytes),
            "only classify and evaluate can use this baseline: the daemon computes none of the papers' features. \
             Train it again with the default --features, --weights and --unit, and no --heuristics"
        );
        let (fingerprint, model): (u64, Self) = FORMAT.decode_migrating(bytes, &[from_version_1])?;
        ensure!(fingerprint == Features::fingerprint(), "this model was trained with another tokeniser or hash");
        model.check().context("this model is damaged")?;
        Ok(model)
    }

    /// Whether it can score any text without a panic or an infinity.
    pub fn check(&self) -> Result<()> {
        ensure!(is_in_range(&self.fusion), "its fusion is out of range");
        for (&key, Learned { name, question_counts, answer_counts, fusion, heads }) in &self.communities {
            ensure!(key == CommunityKey::of(name.as_ref()), "a community is filed under another's name");
            ensure!(is_in_range(fusion) && heads.is_sound(), "a community's weights are out of range");
            ensure!(question_counts.is_sound() && answer_counts.is_sound(), "its counts do not add up");
        }
        self.base.check()
    }
}

fn is_in_range(&Fusion { weights, question, answers }: &Fusion) -> bool {
    let blends = [question, answers].into_iter().flat_map(|blend| [blend.base, blend.learned, blend.bias]);
    blends.chain(weights).all(|weight| weight.abs() < MAX_MAGNITUDE)
}

fn from_version_1(body: &[u8]) -> Result<Vec<u8>> {
    let (fingerprint, model): (u64, version_1::Model) = postcard::from_bytes(body)?;
    Ok(postcard::to_stdvec(&(fingerprint, model.migrate()?))?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::contract::Orientation;
    use crate::model::text::BUCKETS;
    use crate::model::thread::{Answer, WholeThread};
    use crate::model::{Base, Counts, Evidence, Head};
    use crate::settings::Settings;

    const HEADER: &[u8] = b"askroute model 2\n";

    /// The uncompressed body of a model that has a little of everything.
    fn body() -> Vec<u8> {
        let base = Base::quantise(|zone, bucket| (zone as usize + bucket % 7) as f32, 0.5, -0.25);
        let mut model = Model { base, ..Model::default() };
        model.fusion.weights[1] = 0.75;
        let learned = model.communities.entry(CommunityKey::UNNAMED).or_default();
        learned.answer_counts.add(&[0, 9], Orientation::Subjective, Counts::UNIT);
        learned.heads.add(Head { encoder: 3, weights: vec![0.5, -1.0], bias: 0.25 });
        zstd::decode_all(model.to_bytes().unwrap().strip_prefix(HEADER).unwrap()).unwrap()
    }

    fn file(body: &[u8]) -> Vec<u8> {
        [HEADER, &zstd::encode_all(body, 1).unwrap()].concat()
    }

    /// If this must change, files that people have saved no longer load: raise the version.
    #[test]
    fn the_layout_is_pinned() {
        assert_eq!((body().len(), murmur2::murmur2(&body(), 0)), (1_310_977, 2_348_404_160));
    }

    #[test]
    fn another_version_or_tokeniser_is_named() {
        let refusal = |bytes: &[u8]| Model::from_bytes(bytes).map(drop).unwrap_err().to_string();
        assert!(refusal(b"askroute model 99\n").contains("format 99"));
        assert!(refusal(&FORMAT.encode(&(7_u64, Model::default())).unwrap()).contains("tokeniser"));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn a_cut_or_altered_file_is_refused(at: prop::sample::Index, flip in 1..=u8::MAX) {
            let whole = Model::load(None).unwrap();
            let mut bytes = whole.to_bytes().unwrap();
            let at = at.index(bytes.len());
            prop_assert!(Model::from_bytes(&bytes[..at]).is_err());
            bytes[at] ^= flip;
            // A few bits of a compressed frame mean nothing.
            prop_assert!(Model::from_bytes(&bytes).map_or(true, |model| model == whole));
        }

        /// The damage goes under the checksum, and near the lengths and numbers that lie between the tables.
        #[test]
        fn a_forged_file_is_refused_or_scores_any_thread(
            table in 0..=5_usize,
            offset in 0..200_usize,
            noise in prop::collection::vec(prop_oneof![Just(0xff), Just(0x7f), any::<u8>()], 1..9),
        ) {
            let mut body = body();
            let at = if table < 5 { table * BUCKETS + offset } else { body.len() - noise.len() - offset };
            body[at..][..noise.len()].copy_from_slice(&noise);
            if let Ok(model) = Model::from_bytes(&file(&body)) {
                let answers = vec![Answer { body: "Mine.".into(), score: Some(3), ..Answer::default() }; 5];
                let thread = WholeThread { title: "Which?".into(), body: "Tea. Why?".into(), answers, ..WholeThread::default() };
                let signals = Settings::default().signals;
                let evidence = Evidence::of_thread(&thread, &model, &signals, &mut Features::default());
                prop_assert!((0.0..=1.0).contains(&model.unnamed().judge(&evidence, &signals).p_subjective));
            }
        }
    }
}
