//! A broker that refuses topic settings, as rented ones do.

use crate::check::assert_check;
use crate::support::{Broker, Platform};
use crate::traffic::{OPINION, question};

#[test]
fn it_goes_on_without_the_settings_that_it_can_spare_and_says_what_is_lost() {
    let broker = Broker::with_class("RefusingPolicy", |_| "create.topic.policy.class.name=RefusingPolicy".into());
    let platform = Platform::on(&broker, &[]);
    let daemon = platform.start("a");
    platform.publish([&question("q", OPINION)]);
    platform.expect("route.users", 1);
    for (key, loss) in
        [("max.compaction.lag.ms", "erased text"), ("segment.ms", "erased text"), ("segment.bytes", "room")]
    {
        let says_so =
            |line: &str| line.contains(&format!("refuse {key}=")) && line.contains(".changelog") && line.contains(loss);
        assert!(daemon.log().lines().any(says_so), "{key}");
    }
    assert_check(&platform, &[], 0, &["no max.compaction.lag.ms", "erased text can stay longer"]);
    daemon.stop();
    platform.run(&["reshard", "2"]);

    let refusal = Platform::on(&broker, &["topics.changelog=.strict"]).spawn("a").refusal();
    assert!(refusal.contains("refuse cleanup.policy=compact for") && refusal.contains("would delete our state"));
}
