//! The encoder file, in each of its versions.

use anyhow::Result;
use half::f16;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::adapters::{Adapters, Head, LayerAdapters, LowRank};
use super::exits::Exit;
use super::linear::Precision;
use super::matrix::Matrix;
use super::network::{LINEARS, Pooling};
use super::origin::Origin;
use super::tokenizer::Vocabulary;
use crate::stored::Format;

/// The version also covers how a question becomes tokens.
const FORMAT: Format = Format { name: "askroute encoder", version: 2 };

/// The down and up matrices of each dense part, from the top layer down. A matrix is its width and its values.
type Layers<Values> = Vec<[[(usize, Values); 2]; LINEARS]>;
type StoredHead = (Vec<f32>, [f32; 1]);

#[derive(Deserialize)]
struct Version1 {
    base_checksum: String,
    layers: Layers<Vec<f32>>,
    subjective: StoredHead,
}

#[derive(Serialize, Deserialize)]
struct Version2 {
    base: Origin,
    precision: Precision,
    pooling: Pooling,
    /// Little-endian floats: 16-bit ones beside an integer base, whose own rounding is coarser, and else 32-bit ones.
    layers: Layers<ByteBuf>,
    subjective: StoredHead,
    no_question: Option<StoredHead>,
    /// Each depth, with its heads and their margins.
    exits: Vec<(usize, Vec<(StoredHead, f32)>)>,
}

pub fn encode(adapters: &Adapters) -> Result<Vec<u8>> {
    let matrix = |matrix: &Matrix| (matrix.width, to_bytes(&matrix.values, adapters.precision));
    let layer = |layer: &LayerAdapters| layer.each_ref().map(|adapter| [matrix(&adapter.down), matrix(&adapter.up)]);
    let head = |head: &Head| (head.weights.clone(), head.bias);
    let exit = |exit: &Exit| (exit.depth, exit.heads.iter().map(|(it, margin)| (head(it), *margin)).collect());
    FORMAT.encode(&Version2 {
        base: adapters.base.clone(),
        precision: adapters.precision,
        pooling: adapters.pooling,
        layers: adapters.layers.iter().map(layer).collect(),
        subjective: head(&adapters.subjective),
        no_question: adapters.no_question.as_ref().map(head),
        exits: adapters.exits.iter().map(exit).collect(),
    })
}

pub fn decode(bytes: &[u8]) -> Result<Adapters> {
    let Version2 { base, precision, pooling, layers, subjective, no_question, exits } =
        FORMAT.decode_migrating(bytes, &[from_version_1])?;
    let matrix = |(width, bytes): (usize, ByteBuf)| Matrix { width, values: from_bytes(&bytes, precision) };
    let adapter = |[down, up]: [_; 2]| LowRank { down: matrix(down), up: matrix(up) };
    let layers = layers.into_iter().map(|layer| layer.map(adapter)).collect();
    let head = |(weights, bias)| Head { weights, bias };
    let exit = |(depth, heads): (_, Vec<_>)| Exit {
        depth,
        heads: heads.into_iter().map(|(it, margin)| (head(it), margin)).collect(),
    };
    let (subjective, no_question) = (head(subjective), no_question.map(head));
    Ok(Adapters {
        base,
        precision,
        pooling,
        layers,
        subjective,
        no_question,
        exits: exits.into_iter().map(exit).collect(),
    })
}

fn from_version_1(body: &[u8]) -> Result<Vec<u8>> {
    let (file, precision): (Version1, _) = (postcard::from_bytes(body)?, Precision::Float);
    let matrix = |(width, values): (usize, Vec<f32>)| (width, to_bytes(&values, precision));
    Ok(postcard::to_stdvec(&Version2 {
        base: Origin::new("", Vocabulary::WordPiece, file.base_checksum),
        precision,
        pooling: Pooling::First,
        layers: file.layers.into_iter().map(|layer| layer.map(|pair| pair.map(matrix))).collect(),
        subjective: file.subjective,
        no_question: None,
        exits: Vec::new(),
    })?)
}

fn to_bytes(values: &[f32], precision: Precision) -> ByteBuf {
    ByteBuf::from(match precision {
        Precision::Float => Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())),
        Precision::Integer => Vec::from_iter(values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes())),
    })
}

fn from_bytes(bytes: &[u8], precision: Precision) -> Vec<f32> {
    match precision {
        Precision::Float => bytes.as_chunks().0.iter().map(|&four| f32::from_le_bytes(four)).collect(),
        Precision::Integer => bytes.as_chunks().0.iter().map(|&two| f16::from_le_bytes(two).to_f32()).collect(),
    }
}
