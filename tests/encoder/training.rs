//! `askroute train --encoder`, on the tiny base.

use std::fs;

use anyhow::Result;

use crate::command::{Outcome, askroute};
use crate::{LABELLED, encoder, opinion, tiny};

const FRESH: &str = "--set encoder.fresh=true --set encoder.epochs=150 --set encoder.learning_rate=0.01";

/// Runs `askroute` with the words of `line`, beside `files` and the labelled questions in `q.csv`.
fn run(line: &str, files: &[(&str, Vec<u8>)]) -> Outcome {
    askroute(&Vec::from_iter(line.split_whitespace()), &[files, &[("q.csv", LABELLED.into())]].concat())
}

#[test]
fn training_learns_a_platforms_labels_and_can_go_on_from_its_own_file() -> Result<()> {
    let base = tiny::folder()?;
    let [first, again, second] = ["first", "again", "second"].map(|name| base.path().join(name));
    for output in [&first, &again] {
        let (base, output) = (base.path().display(), output.display());
        run(&format!("train --encoder q.csv {FRESH} --set encoder.base={base} --output {output}"), &[]).lines(0);
    }
    assert_eq!(fs::read(&first)?, fs::read(&again)?);
    run(&format!("train --encoder q.csv --set encoder.path={} --output {}", first.display(), second.display()), &[])
        .lines(0);

    let lines = run(&format!("classify --encoder q.csv --set encoder.path={}", second.display()), &[]).lines(0);
    assert_eq!([&lines[0]["orientation"], &lines[1]["orientation"]], ["objective", "subjective"]);

    let predictions = base.path().join("predictions");
    let evaluate = format!("evaluate --encoder q.csv --json --predictions {}", predictions.display());
    run(&format!("{evaluate} --set encoder.path={}", second.display()), &[]).lines(0);
    let predictions = fs::read_to_string(predictions)?;
    assert!(lines.iter().all(|line| predictions.contains(&line["p_subjective"].to_string())), "{predictions}");

    let encoder = encoder(&[("encoder.path", &second)])?;
    assert_eq!(opinion(&encoder, "best tea?", true)?.p_no_question, None);
    assert_eq!(opinion(&encoder, "best tea?", true)?, opinion(&encoder, "best tea?", false)?);
    Ok(())
}

#[test]
fn posts_that_ask_nothing_teach_a_second_output_which_later_training_keeps() -> Result<()> {
    let base = tiny::folder()?;
    let [first, second] = ["first", "second"].map(|name| base.path().join(name));
    let files = [("news.csv", "id,title\nn,tea boils\n".into()), ("labels.csv", "id,label\nn,no_question\n".into())];
    let train =
        format!("train --encoder --multilingual q.csv --set encoder.multilingual_base={}", base.path().display());
    run(&format!("{train} news.csv --labels labels.csv {FRESH} --output {}", first.display()), &files).lines(0);
    run(&format!("{train} --set encoder.multilingual_path={} --output {}", first.display(), second.display()), &[])
        .lines(0);

    let encoder = encoder(&[("encoder.multilingual_path", &second)])?;
    let (news, question) = (opinion(&encoder, "tea boils", false)?, opinion(&encoder, "when tea boils?", false)?);
    assert!(news.p_no_question > Some(0.8), "{news:?}");
    assert!(question.p_no_question < Some(0.2) && question.p_subjective > 0.8, "{question:?}");
    assert!(encoder.is_prepared(false) && !encoder.is_prepared(true));
    Ok(())
}

#[test]
fn enough_posts_teach_an_early_exit_to_agree_with_the_whole_network() -> Result<()> {
    let base = tempfile::tempdir()?;
    tiny::with_layers(2)?.into_iter().try_for_each(|(name, bytes)| fs::write(base.path().join(name), bytes))?;
    let [whole, quick] = ["whole", "quick"].map(|name| base.path().join(name));
    let on = format!("--set encoder.base={}", base.path().display());
    run(&format!("train --encoder q.csv {FRESH} {on} --output {}", whole.display()), &[]).lines(0);
    let unlabelled = ("posts.csv", format!("title\n{}", "best tea?\nwhen tea boils?\n".repeat(1000)).into());
    let from = format!("--set encoder.epochs=0 --set encoder.path={}", whole.display());
    run(&format!("train --encoder posts.csv {from} {on} --output {}", quick.display()), &[unlabelled]).lines(0);

    let (whole, quick) = (encoder(&[("encoder.path", &whole)])?, encoder(&[("encoder.path", &quick)])?);
    for title in ["best tea?", "when tea boils?"] {
        let gap = (opinion(&whole, title, true)?.p_subjective - opinion(&quick, title, true)?.p_subjective).abs();
        assert!(0.0 < gap && gap < 0.05, "{title}: {gap}");
    }
    Ok(())
}

#[test]
fn posts_that_the_base_cannot_read_are_refused_with_the_remedy() -> Result<()> {
    let mut files = tiny::files()?;
    files.push(("zh.csv", "title,label\n哪种茶好喝,subjective\n水几度沸腾,objective\n".into()));
    let outcome = run(&format!("train --encoder zh.csv --output out {FRESH} --set encoder.base=."), &files);
    assert!(outcome.lines(1).is_empty());
    outcome.assert_says(&["add --multilingual"]);
    Ok(())
}

#[test]
fn a_missing_damaged_or_mismatched_model_is_refused_by_name() -> Result<()> {
    let assert_refused = |settings: &str, files: &[(&str, Vec<u8>)], phrases: &[&str]| {
        let outcome = run(&format!("train --encoder q.csv --output out --set encoder.base={settings}"), files);
        assert!(outcome.lines(1).is_empty());
        outcome.assert_says(phrases);
    };
    let mut files = tiny::files()?;
    assert_refused("../absent", &[], &["neither a folder nor a hub name"]);
    assert_refused(".", &[], &["cannot read ./config.json"]);
    assert_refused(".", &files, &["encoder.base", "trained on a base model with checksum"]);
    assert_refused(". --set encoder.path=q.csv", &files, &["q.csv", "not an askroute encoder"]);
    files[2].1.truncate(5000);
    assert_refused(".", &files, &["does not hold a usable BERT model", "model.safetensors"]);
    Ok(())
}
