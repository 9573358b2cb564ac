//! A BERT small enough to train in a test.

use anyhow::Result;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;
use tempfile::TempDir;

const VOCABULARY: [&str; 8] = ["[UNK]", "[CLS]", "[SEP]", "?", "tea", "best", "boils", "when"];
const WIDTH: usize = 16;

pub type Files = Vec<(&'static str, Vec<u8>)>;

pub fn files() -> Result<Files> {
    with_layers(1)
}

pub fn with_layers(layers: usize) -> Result<Files> {
    let mut shapes = Vec::new();
    for (table, height) in [("word", VOCABULARY.len()), ("position", 128), ("token_type", 1)] {
        shapes.push((format!("embeddings.{table}_embeddings.weight"), vec![height, WIDTH]));
    }
    let norm = |part: &str| ["weight", "bias"].map(|name| (format!("{part}.LayerNorm.{name}"), vec![WIDTH]));
    shapes.extend(norm("embeddings"));
    let attention = ["self.query", "self.key", "self.value", "output.dense"].map(|part| format!("attention.{part}"));
    for layer in (0..layers).map(|index| format!("encoder.layer.{index}")) {
        shapes.extend(["attention.output", "output"].iter().flat_map(|part| norm(&format!("{layer}.{part}"))));
        for part in attention.iter().map(String::as_str).chain(["intermediate.dense", "output.dense"]) {
            shapes.push((format!("{layer}.{part}.weight"), vec![WIDTH, WIDTH]));
            shapes.push((format!("{layer}.{part}.bias"), vec![WIDTH]));
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = |(name, shape): &(String, Vec<usize>)| {
        let centre = f32::from(name.ends_with("LayerNorm.weight"));
        Vec::from_iter((0..shape.iter().product()).flat_map(|_| (centre + 0.4 * (random.f32() - 0.5)).to_le_bytes()))
    };
    let bytes = Vec::from_iter(shapes.iter().map(&mut values));
    let mut tensors = Vec::new();
    for ((name, shape), bytes) in shapes.into_iter().zip(&bytes) {
        tensors.push((name, TensorView::new(Dtype::F32, shape, bytes)?));
    }
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": WIDTH, "intermediate_size": WIDTH,
        "num_attention_heads": 2, "num_hidden_layers": layers, "max_position_embeddings": 128,
        "type_vocab_size": 1, "vocab_size": VOCABULARY.len(), "layer_norm_eps": 1e-12,
    });
    Ok(vec![
        ("config.json", config.to_string().into()),
        ("vocab.txt", VOCABULARY.join("\n").into()),
        ("model.safetensors", safetensors::serialize(tensors, None)?),
    ])
}

/// A folder that holds the model, with its vocabulary in both forms.
pub fn folder() -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    files()?.into_iter().try_for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes))?;
    let pieces = VOCABULARY.map(|piece| (piece, -1.0));
    let model = json!({"type": "Unigram", "unk_id": 0, "vocab": pieces});
    let tokenizer =
        json!({"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model});
    std::fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string())?;
    Ok(folder)
}
