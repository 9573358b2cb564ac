//! The demo, which is the one test here that needs no real broker.

#[test]
fn the_demo_changes_a_route_learns_and_exits() {
    let empty = tempfile::tempdir().unwrap();
    let output =
        std::process::Command::new(env!("CARGO_BIN_EXE_askroute")).arg("demo").current_dir(&empty).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let story = String::from_utf8(output.stdout).unwrap();
    let p = |thread: &str| -> f64 {
        let rest = story.split_once(&format!("\n  {thread} ")).unwrap().1.split_once("p(subjective) ").unwrap().1;
        rest[..4].parse().unwrap()
    };
    assert!(story.contains("in-process"));
    assert!(story.split_once("3. ").unwrap().0.contains("users  (was factual_qa)"), "{story}");
    assert!(p("after") > p("before") + 0.05, "{story}");
}
