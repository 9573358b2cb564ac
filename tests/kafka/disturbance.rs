//! Clocks and settings that change under a running deployment.

use std::path::PathBuf;

use askroute::contract::Time;
use serde_json::json;

use crate::restore::{revisions, used_once};
use crate::support::{Platform, wait_until};
use crate::traffic::{OPINION, event, question};

/// The clock of the commands that start from now on is this far ahead while the file that it returns exists.
fn rig_clock(platform: &mut Platform, days: i32) -> PathBuf {
    let jump_file = platform.path("jump");
    platform.environment =
        vec![("CLOCK_JUMP_FILE", jump_file.display().to_string()), ("CLOCK_JUMP_DAYS", days.to_string())];
    platform.preload("clock");
    jump_file
}

#[test]
fn a_start_under_a_wrong_clock_is_refused_and_ages_no_thread() {
    let mut platform = used_once(&[]);
    let changes = platform.read("changelog").len();
    for days in [400, 8, -31] {
        std::fs::write(rig_clock(&mut platform, days), "").unwrap();
        assert!(platform.spawn("a").refusal().contains("this machine's clock says"));
    }
    assert_eq!((revisions(&platform), platform.read("changelog").len()), (vec![1], changes));
}

#[test]
fn a_jump_of_the_clock_ages_no_thread() {
    let mut platform = Platform::new(&[]);
    let jump_file = rig_clock(&mut platform, 400);
    let daemon = platform.start("a");
    platform.publish([&question("q", OPINION)]);
    platform.drain();

    std::fs::write(jump_file, "").unwrap();
    wait_until("the jump to be noticed", || daemon.log().contains("clock has jumped"));
    assert!(daemon.metric("askroute_clock_jump_seconds") > 399.0 * 86_400.0);
    // The watermark follows the clock within three surveys.
    std::thread::sleep(std::time::Duration::from_secs(4));
    platform.publish([&event("label", "q", json!({"orientation": "objective"}))]);
    assert_eq!(revisions(&platform), [1, 2]);
    let work = platform.read("route.factual-qa")[0].json();
    assert_eq!(work["title"], OPINION, "its text has not expired");
    assert!(work["occurred_at"].as_str().unwrap().parse::<Time>().unwrap() <= Time::now());
}

#[test]
fn instances_that_route_differently_say_so() {
    let mut platform = Platform::new(&["daemon.workers=1"]);
    let first = platform.start("a");
    platform.set("routing.threshold=0.9");
    let second = platform.start("b");
    for daemon in [&first, &second] {
        wait_until("the difference to show", || daemon.metric("askroute_settings_differ") == 1.0);
        assert!(daemon.log().contains("instances differ in [routing]"));
    }
    first.stop();
    wait_until("the difference to end", || second.metric("askroute_settings_differ") == 0.0);
}

#[test]
fn a_static_member_reads_an_input_that_it_was_restarted_with() {
    let settings = ["kafka.instance=a", "kafka.session_timeout=10s", "daemon.workers=1", "topics.inputs=.answers"];
    let mut platform = Platform::new(&settings);
    platform.start("a").stop();
    platform.set("topics.inputs=.answers,.questions");
    let _daemon = platform.start("a");
    platform.publish([&question("q", OPINION)]);
    assert_eq!(platform.expect("decisions", 1)[0].key, b"q");
}
