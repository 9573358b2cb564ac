//! A BERT small enough to train in a test, and a hub that serves it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use anyhow::Result;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;

const VOCABULARY: [&str; 8] = ["[UNK]", "[CLS]", "[SEP]", "?", "tea", "best", "boils", "when"];
const WIDTH: usize = 16;

pub type Files = Vec<(&'static str, Vec<u8>)>;

pub fn files() -> Result<Files> {
    let mut shapes = Vec::new();
    for (table, height) in [("word", VOCABULARY.len()), ("position", 128), ("token_type", 1)] {
        shapes.push((format!("embeddings.{table}_embeddings.weight"), vec![height, WIDTH]));
    }
    for part in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"] {
        shapes.extend(["weight", "bias"].map(|name| (format!("{part}.LayerNorm.{name}"), vec![WIDTH])));
    }
    let attention = ["self.query", "self.key", "self.value", "output.dense"].map(|part| format!("attention.{part}"));
    for part in attention.iter().map(String::as_str).chain(["intermediate.dense", "output.dense"]) {
        shapes.push((format!("encoder.layer.0.{part}.weight"), vec![WIDTH, WIDTH]));
        shapes.push((format!("encoder.layer.0.{part}.bias"), vec![WIDTH]));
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
        "num_attention_heads": 2, "num_hidden_layers": 1, "max_position_embeddings": 128, "type_vocab_size": 1,
        "vocab_size": VOCABULARY.len(), "layer_norm_eps": 1e-12,
    });
    Ok(vec![
        ("config.json", config.to_string().into()),
        ("vocab.txt", VOCABULARY.join("\n").into()),
        ("model.safetensors", safetensors::serialize(tensors, None)?),
    ])
}

/// Serves `files` as the model `test/tiny`, and returns its URL. The first `broken` replies end early.
pub fn hub(files: Files, broken: usize) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || -> Result<()> {
        for (index, stream) in listener.incoming().enumerate() {
            let mut stream = stream?;
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let file = files.iter().find(|(name, _)| request.contains(&format!(" /test/tiny/resolve/main/{name} ")));
            let (status, body) = file.map_or((404, &[][..]), |(_, bytes)| (200, bytes));
            write!(stream, "HTTP/1.1 {status} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())?;
            stream.write_all(if index < broken { &body[..body.len() / 2] } else { body })?;
        }
        Ok(())
    });
    Ok(url)
}
