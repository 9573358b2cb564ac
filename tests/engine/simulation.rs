//! Seeded faults first, to check safety; then calm, to check progress.

use std::time::Duration;

use askroute::contract::Id;
use askroute::engine::{Key, Part};
use askroute::runtime::{Outgoing, Topic};
use fastrand::Rng;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::traffic::{self, Endings, FACT, OPINION, assert_same_endings, event, question};
use crate::world::{DAY, SHARDS, World};

fn endings(world: &World) -> Endings {
    traffic::endings(world.json(Topic::Decisions)).unwrap()
}

fn calm_run(events: &[Value]) -> World {
    let mut world = World::new("", 1, 0);
    events.iter().for_each(|event| world.publish(event, None));
    world.drain();
    world
}

/// `SEEDS=1000` runs more of them.
#[test]
fn crashes_aborts_repeats_and_reordering_change_no_ending() {
    for seed in 0..std::env::var("SEEDS").map_or(20, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut events = traffic::threads(&mut rng, 0..100);
        let expected = calm_run(&events);
        events.extend(events.clone().into_iter().filter(|_| rng.u8(..5) == 0));
        rng.shuffle(&mut events);

        // Small batches fill, so that the next is handled during their commit. A long linger leaves many events waiting.
        let (standby, max_batch, linger) = (seed % 2 == 0, [3, 10_000, 8][seed as usize % 3], 5 * (seed % 5));
        let settings =
            format!("daemon.standby = {standby}\ndaemon.max_batch = {max_batch}\ndaemon.linger = '{linger}s'");
        let mut world = World::new(&format!("daemon.cache = '40KiB'\n{settings}"), 3, seed);
        world.broker.borrow_mut().failure_rate = 0.05;
        for some in events.chunks(5) {
            some.iter().for_each(|event| world.publish(event, rng.bool().then(|| rng.u32(..SHARDS))));
            world.turn_clock(Duration::from_millis(rng.u64(..3000)));
            let worker = rng.usize(..3);
            world.step(worker);
            match rng.u8(..40) {
                0..3 => world.workers[worker] = None,
                3 => {
                    world.workers[worker] = None;
                    std::fs::remove_dir_all(world.state_dir(worker)).unwrap();
                }
                4..7 => world.broker.borrow_mut().rebalance(3),
                7 => world.broker.borrow_mut().compact(false),
                _ => (0..3).for_each(|worker| world.step(worker)),
            }
        }
        world.broker.borrow_mut().failure_rate = 0.0;
        world.drain();

        assert!(world.broker.borrow().failures > 10);
        assert_same_endings(&endings(&world), &endings(&expected));
        assert_eq!(world.live_lessons(), expected.live_lessons());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn events_merge_alike_in_any_order_and_a_repeat_writes_nothing(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let mut events = traffic::threads(&mut rng, 0..20);
        let in_order = calm_run(&events);
        rng.shuffle(&mut events);
        let mut shuffled = calm_run(&events);
        assert_same_endings(&endings(&shuffled), &endings(&in_order));

        let written = |world: &World| (world.broker.borrow().changelogs.clone(), world.broker.borrow().outputs.clone());
        let before = written(&shuffled);
        shuffled.turn_clock(Duration::from_secs(60));
        events.iter().for_each(|event| shuffled.publish(event, None));
        shuffled.drain();
        prop_assert!(written(&shuffled) == before);
    }
}

#[test]
fn a_restart_reads_only_what_its_local_copy_lacks() {
    let mut world = calm_run(&traffic::threads(&mut Rng::with_seed(1), 0..50));
    world.wait(Duration::from_secs(10));
    world.send(question("last", FACT));
    world.workers[0] = None;
    world.drain();
    assert_eq!(world.broker.borrow().restored, 2, "the last question and its summary");
}

/// An id for each shard.
fn one_id_each() -> [String; SHARDS as usize] {
    let of_shard = |shard| (0_u64..).map(Id::from).find(|id| id.partition(SHARDS) == shard as u32).unwrap().to_string();
    std::array::from_fn(of_shard)
}

#[test]
fn likes_share_a_transaction_and_hold_up_no_question_or_erasure() {
    let (mut world, [liked, asked, _]) = (World::new("daemon.linger = '1s'", 1, 0), one_id_each());
    world.send(question(&liked, OPINION));
    let transactions_after = |world: &mut World, event: Option<Value>| {
        let before = world.broker.borrow().transactions;
        event.iter().for_each(|event| world.publish(event, None));
        world.step(0);
        world.broker.borrow().transactions - before
    };
    let like = |likes: u32| Some(event("answer", &liked, json!({"answer_id": 1, "likes": likes})));
    let changes = |world: &World| world.broker.borrow().changelogs[0].len();

    let before = changes(&world);
    assert!((1..10).all(|likes| transactions_after(&mut world, like(likes)) == 0));
    assert_eq!(transactions_after(&mut world, Some(question(&asked, FACT))), 1);
    assert_eq!(world.new_decisions().len(), 1);
    assert_eq!(changes(&world), before, "the likes are for another shard");

    // They were left out of that commit's offsets, and so survive a crash.
    world.workers[0] = None;
    world.drain();
    assert_eq!(world.new_decisions()[0]["stage"], "answers");

    assert_eq!(transactions_after(&mut world, like(10)), 0);
    world.turn_clock(Duration::from_secs(1));
    assert_eq!(transactions_after(&mut world, None), 1);
    assert_eq!(transactions_after(&mut world, Some(event("deleted", &liked, json!({})))), 1);
    assert_eq!(world.new_decisions().pop().unwrap()["stage"], "deleted");
}

#[test]
fn a_restore_that_meets_an_early_end_waits_and_holds_up_no_other_shard() {
    let (mut world, ids) = (World::new("", 2, 0), one_id_each());
    world.broker.borrow_mut().assign([0, 0, 1]);
    ids.iter().for_each(|id| drop(world.send(question(id, OPINION))));
    world.broker.borrow_mut().lagging = Some(2);
    world.broker.borrow_mut().assign([0, 0, 0]);

    // The last arrives on the partition of an active shard.
    for (id, partition) in ids.iter().zip([None, None, Some(0)]) {
        world.publish(&event("label", id, json!({"orientation": "objective"})), partition);
    }
    (0..10).for_each(|_| world.step(0));
    let revisions = |world: &mut World| Vec::from_iter(world.new_decisions().iter().map(|it| it["revision"].clone()));
    assert_eq!(revisions(&mut world), [2, 2]);
    world.broker.borrow_mut().lagging = None;
    world.drain();
    assert_eq!(revisions(&mut world), [2]);
}

#[test]
fn a_standby_leaves_a_takeover_only_the_tail_and_erases_what_its_owner_does() {
    let (mut world, [id, ..]) = (World::new("daemon.standby = true", 2, 0), one_id_each());
    world.broker.borrow_mut().assign([1, 1, 1]);
    world.send(question("erased", OPINION));
    // Long enough that a copy that had only been opened would now be stale.
    (0..4).for_each(|_| drop(world.wait(DAY / 4)));
    assert!(world.state_folder_holds("espresso"));
    world.send(event("deleted", "erased", json!({})));
    world.wait(Duration::from_secs(1));
    assert!(!world.state_folder_holds("espresso"));

    world.publish(&question(&id, FACT), None);
    world.step(1);
    world.workers[1] = None;
    world.broker.borrow_mut().assign([0, 0, 0]);
    world.broker.borrow_mut().restored = 0;
    world.new_decisions();
    let decision = world.send(event("label", &id, json!({"orientation": "subjective"}))).unwrap();
    assert_eq!(decision["revision"], 2);
    assert!(world.broker.borrow().restored <= 2, "at most the last question and its summary");
}

/// More of them than the store holds back before it writes.
#[test]
fn every_restored_stub_is_forgotten_in_time() {
    let mut world = World::new("", 1, 0);
    world.send(event("deleted", "q", json!({})));
    let stub = world.live_state().remove(0);
    let ids = (0_u64..).map(Id::from).filter(|id| id.partition(SHARDS) == 0).take(70_000);
    let stubs =
        ids.map(|thread| Outgoing { key: Some(Key { thread, part: Part::Summary }.to_bytes()), ..stub.clone() });
    world.workers[0] = None;
    world.broker.borrow_mut().changelogs[0].extend(stubs.map(Some));
    world.wait(400 * DAY);
    (0..200).for_each(|_| world.step(0));
    assert_eq!(world.live_state(), []);
}

#[test]
fn a_local_copy_older_than_the_tombstones_is_rebuilt() {
    let mut world = World::new("", 1, 0);
    world.send(question("q", OPINION));
    world.wait(Duration::from_secs(10));
    world.workers[0] = None;
    let (state, old) = (world.state_dir(0), world.state_dir(1));
    std::fs::rename(&state, &old).unwrap();
    world.send(event("deleted", "q", json!({})));
    world.workers[0] = None;

    world.turn_clock(2 * DAY);
    world.broker.borrow_mut().compact(true);
    std::fs::remove_dir_all(&state).unwrap();
    std::fs::rename(&old, &state).unwrap();
    assert!(world.state_folder_holds("espresso"));
    world.wait(Duration::from_secs(10));
    assert!(!world.state_folder_holds("espresso"));
}

#[test]
fn a_damaged_local_copy_is_rebuilt() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        |file| file.truncate(file.len() / 2),
        |file| file.clear(),
        |file| file.fill(7),
        |file| file[4096..].fill(0),
        // Only a checksum shows this one.
        |file| memchr::memmem::find(&file.clone(), b"espresso").into_iter().for_each(|at| file[at] = b'X'),
    ];
    for (damage, end) in damages.into_iter().flat_map(|damage| [(damage, ".db"), (damage, "-text.db")]) {
        let mut world = World::new("", 1, 0);
        world.send(question("q", OPINION));
        world.wait(Duration::from_secs(10));
        world.workers[0] = None;
        for shard in 0..SHARDS {
            let path = world.state_dir(0).join(format!("home-{shard}{end}"));
            let mut file = std::fs::read(&path).unwrap();
            damage(&mut file);
            std::fs::write(path, file).unwrap();
        }
        let decision = world.send(event("label", "q", json!({"orientation": "objective"}))).unwrap();
        assert_eq!(decision["revision"], 2);
        assert_eq!(world.json(Topic::FactualQa)[0]["title"], OPINION);
    }
}
