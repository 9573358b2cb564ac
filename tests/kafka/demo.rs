//! The demo, which is the one test here that needs no real broker.

fn story(args: &[&str]) -> String {
    let empty = tempfile::tempdir().unwrap();
    let mut demo = std::process::Command::new(env!("CARGO_BIN_EXE_askroute"));
    let output = demo.arg("demo").args(args).current_dir(&empty).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn step(story: &str, number: usize) -> &str {
    story.split(&format!("\n{number}. ")).nth(1).unwrap().split(&format!("\n{}. ", number + 1)).next().unwrap()
}

/// Answers change one route, and learning changes another.
fn assert_routes_change(story: &str) {
    let last_route = |thread: &str| {
        let lines = story.split_once(&format!("\n  {thread} ")).unwrap().1.lines().skip(1);
        let revisions = lines.take_while(|line| line.starts_with("      ")).filter_map(|line| line.split_once("-> "));
        revisions.last().unwrap().1.split(' ').next().unwrap()
    };
    assert!(step(story, 3).contains("users  (was factual_qa)"), "{story}");
    assert_eq!(["before", "after"].map(last_route), ["factual_qa", "users"], "{story}");
}

#[test]
fn without_the_bases_the_demo_changes_a_route_learns_and_says_what_it_leaves_out() {
    let story = story(&["--set", "encoder.base=/absent"]);
    assert!(story.contains("in-process") && step(&story, 2).contains("left out"));
    assert_routes_change(&story);
}

#[cfg(feature = "encoder")]
#[test]
fn with_them_it_shows_second_opinions_that_change_routes() {
    let story = story(&[]);
    assert!(step(&story, 2).contains("factual_qa  (was users)  [second opinion]"), "{story}");
    assert_routes_change(&story);
}
