//! Encoder files that earlier releases wrote.

use std::path::Path;

use anyhow::Result;
use askroute::stored::Format;

use crate::command::askroute;
use crate::{LABELLED, encoder, opinion, tiny};

/// askroute 0.1.0 trained this file on the tiny base, and gave these probabilities with it.
const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/encoder/version-1.askroute");
const VERSION_1_OPINIONS: [(&str, f32); 3] =
    [("best tea?", 0.1038), ("when tea boils?", 0.9024), ("Best TEA boils", 0.9024)];

#[test]
fn a_version_1_file_gives_the_same_probabilities_and_can_be_trained_further() -> Result<()> {
    let base = tiny::folder()?;
    let further = base.path().join("further");
    let (from, on) = (format!("encoder.path={VERSION_1}"), format!("encoder.base={}", base.path().display()));
    let (output, gently) = (further.display().to_string(), "encoder.learning_rate=0.0000001");
    let train = ["train", "--encoder", "q.csv", "--output", &output, "--set", &from, "--set", &on, "--set", gently];
    askroute(&train, &[("q.csv", LABELLED)]).lines(0);
    for file in [Path::new(VERSION_1), &further] {
        let encoder = encoder(&[("encoder.path", file), ("encoder.base", base.path())])?;
        for (title, expected) in VERSION_1_OPINIONS {
            let opinion = opinion(&encoder, title, true)?;
            assert!((opinion.p_subjective - expected).abs() < 2e-4, "{title}: {opinion:?}");
            assert_eq!(opinion.p_no_question, None);
        }
    }
    Ok(())
}

#[test]
fn a_version_1_file_finds_the_default_base_by_its_checksum_and_asks_for_any_other() -> Result<()> {
    let (file, checksum) =
        (tempfile::NamedTempFile::new()?, "f360c4c8f5a8d58128dc7b96b07ebaff05ad9b7be4da93fa9290fdf43b935a7f");
    let (no_layers, mut head, bias) = (Vec::<()>::new(), vec![0.0_f32; 384], 0.0_f32);
    head[0] = 1.0;
    std::fs::write(&file, Format { name: "askroute encoder", version: 1 }.encode(&(checksum, no_layers, head, bias))?)?;
    let found =
        opinion(&encoder(&[("encoder.path", file.path())])?, "Which espresso machine do you like, and why?", true)?;
    // The logistic function of this title's first output in reference.jsonl.
    assert!((found.p_subjective - 0.42449).abs() < 1e-4, "{found:?}");

    let refusal = encoder(&[("encoder.path", Path::new(VERSION_1))])?.prepare(true).expect_err("its base is unknown");
    assert!(refusal.to_string().contains("set encoder.base"), "{refusal}");
    Ok(())
}
