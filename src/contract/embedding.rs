//! What an encoder made of a question, before its head turned that into a probability.

use std::borrow::Cow;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};

/// As wide as the largest BERT.
const MAX_WIDTH: usize = 1024;

/// No encoder's output comes near this, and sums of values below it stay finite.
const MAX_STEP: f32 = 1e3;

/// An encoder's pooled output, in a signed byte for each value. It follows from the text, and is erased with it.
///
/// Its bytes are the encoder's id and the size of one step, both little-endian, and then the values in steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    encoder: u32,
    step: f32,
    steps: Box<[u8]>,
}

/// Embeddings can be compared only if they agree in this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddingSpace {
    pub encoder: u32,
    pub width: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("this is not an embedding as askroute's encoder writes them")]
pub struct BadEmbedding;

impl Embedding {
    /// `encoder` must change whenever the encoder's weights do.
    pub fn new(encoder: u32, values: &[f32]) -> Result<Self, BadEmbedding> {
        let step = values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / f32::from(i8::MAX);
        let steps = values.iter().map(|value| ((value / step).round() as i8).cast_unsigned()).collect();
        Self { encoder, step, steps }.checked()
    }

    pub fn space(&self) -> EmbeddingSpace {
        EmbeddingSpace { encoder: self.encoder, width: self.steps.len() }
    }

    pub fn values(&self) -> impl Iterator<Item = f32> {
        self.steps.iter().map(|steps| self.step * f32::from(steps.cast_signed()))
    }

    fn checked(self) -> Result<Self, BadEmbedding> {
        let is_sound = (1..=MAX_WIDTH).contains(&self.steps.len()) && (0.0..MAX_STEP).contains(&self.step);
        is_sound.then_some(self).ok_or(BadEmbedding)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, BadEmbedding> {
        let (&encoder, rest) = bytes.split_first_chunk().ok_or(BadEmbedding)?;
        let (&step, steps) = rest.split_first_chunk().ok_or(BadEmbedding)?;
        Self { encoder: u32::from_le_bytes(encoder), step: f32::from_le_bytes(step), steps: steps.into() }.checked()
    }
}

/// Reads the base64 that JSON holds.
impl FromStr for Embedding {
    type Err = BadEmbedding;

    fn from_str(text: &str) -> Result<Self, BadEmbedding> {
        Self::from_bytes(&BASE64_STANDARD.decode(text).map_err(|_| BadEmbedding)?)
    }
}

impl Serialize for Embedding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = [&self.encoder.to_le_bytes()[..], &self.step.to_le_bytes(), &self.steps].concat();
        match serializer.is_human_readable() {
            true => serializer.serialize_str(&BASE64_STANDARD.encode(bytes)),
            false => serializer.serialize_bytes(&bytes),
        }
    }
}

impl<'de> Deserialize<'de> for Embedding {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: Cow<[u8]> = serde_bytes::deserialize(deserializer)?;
        Self::from_bytes(&bytes).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_survives_json_and_storage_within_half_a_step() {
        let values = [1.27, -0.504, 0.0, 0.006];
        let embedding = Embedding::new(7, &values).unwrap();
        assert!(embedding.values().zip(values).all(|(kept, value)| (kept - value).abs() <= 0.005));
        assert_eq!(serde_json::json!(embedding).as_str().unwrap().parse::<Embedding>().unwrap(), embedding);
        assert_eq!(postcard::from_bytes::<Embedding>(&postcard::to_stdvec(&embedding).unwrap()).unwrap(), embedding);
    }

    #[test]
    fn an_empty_huge_or_infinite_one_is_refused() {
        for values in [&[][..], &[0.5; MAX_WIDTH + 1], &[f32::INFINITY]] {
            assert!(Embedding::new(7, values).is_err());
        }
        assert!(["", "AAAA", "not base64"].iter().all(|text| text.parse::<Embedding>().is_err()));
    }
}
