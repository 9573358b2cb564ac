//! `askroute model try`: a candidate beside the live model, on the cluster's own recent threads.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::contract::{Id, Judge, Orientation, Route};
use crate::engine::routing::Basis;
use crate::engine::{Inspected, ThreadStatus};
use crate::kafka::Cluster;
use crate::model::thread::WholeThread;
use crate::model::{Model, rounded};
use crate::review::{Prediction, Scope, predict_routes};
use crate::settings::Settings;

#[derive(Serialize)]
struct Comparison<'a> {
    threads: usize,
    labelled: usize,
    live: Scores,
    candidate: Scores,
    audit: Option<Audit>,
    routes_changed: usize,
    changes: Vec<Rerouted<'a>>,
}

#[derive(Serialize)]
struct Scores {
    to_users: usize,
    /// The share of the labelled threads whose route suits their label.
    accuracy: Option<f64>,
}

/// Accuracies on the audit sample. The first routes were given before its labels could teach anything.
#[derive(Serialize)]
struct Audit {
    threads: usize,
    first_routes: f64,
    candidate: f64,
}

#[derive(Serialize)]
struct Rerouted<'a> {
    question_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    community: Option<Id>,
    title: &'a str,
    live: Route,
    candidate: Route,
    label: Option<Orientation>,
}

/// Compares first routes, from the question alone.
pub(super) fn compare(
    cluster: &Cluster,
    [live, candidate]: [&Model; 2],
    most: usize,
    settings: &Settings,
) -> Result<()> {
    // The changelog is read twice, so that only the texts of the chosen threads are ever in memory.
    let statuses = cluster.thread_statuses()?;
    let chosen = recent(&statuses, most);
    let recent = cluster.inspect(|thread| chosen.contains(thread))?;
    let threads = Vec::from_iter(recent.values().map(|inspected| &inspected.thread));
    let routes = |model| -> Result<Vec<Route>> {
        let (predictions, _) = predict_routes(model, &threads, Scope::of(false, false, settings), settings)?;
        let route = |(prediction, thread): (&Prediction, &&WholeThread)| {
            let threshold = settings.routing.threshold_in(thread.community_key());
            prediction.basis.and_then(Basis::route).unwrap_or(Route::at(prediction.question, threshold))
        };
        Ok(predictions.iter().zip(&threads).map(route).collect())
    };
    let (live, candidate) = (routes(live)?, routes(candidate)?);
    let audit = audit(recent.keys().zip(&candidate).filter_map(|(id, &route)| Some((statuses.get(id)?, route))));
    let labelled = threads.iter().filter(|thread| thread.label.is_some()).count();
    let score = |routes: &[Route]| {
        let suited = threads.iter().map(|thread| thread.label.map(Route::for_label));
        let right = suited.zip(routes).filter(|&(suited, &route)| suited == Some(route)).count();
        let to_users = routes.iter().filter(|&&route| route == Route::Users).count();
        Scores { to_users, accuracy: (labelled > 0).then(|| rounded(right as f64 / labelled as f64)) }
    };
    let differing = recent.iter().zip(live.iter().zip(&candidate)).filter(|(_, (live, candidate))| live != candidate);
    let changes = Vec::from_iter(differing.map(|((key, Inspected { thread, .. }), (&live, &candidate))| {
        let (community, question_id) = key.split();
        Rerouted { question_id, community, title: &thread.title, live, candidate, label: thread.label }
    }));
    let (live, candidate, routes_changed) = (score(&live), score(&candidate), changes.len());
    let comparison = Comparison { threads: threads.len(), labelled, live, candidate, audit, routes_changed, changes };
    super::terminal::print_json(&comparison)
}

/// The threads that changed last, and as many of those that a person labelled.
fn recent(statuses: &BTreeMap<Id, ThreadStatus>, most: usize) -> BTreeSet<&Id> {
    let mut latest = Vec::from_iter(statuses);
    latest.sort_by_key(|(_, status)| std::cmp::Reverse(status.seen_at));
    let labelled = latest.iter().filter(|(_, status)| matches!(status.label, Some((_, Judge::Person))));
    latest.iter().take(most).chain(labelled.take(most)).map(|&(id, _)| id).collect()
}

/// Takes how each audited thread stands, and the candidate's route for it.
fn audit<'a>(threads: impl Iterator<Item = (&'a ThreadStatus, Route)>) -> Option<Audit> {
    let outcomes = Vec::from_iter(threads.filter_map(|(status, candidate)| {
        let right = Route::for_label(status.audit(Judge::Person)?);
        Some([status.first_route? == right, candidate == right])
    }));
    let threads = outcomes.len();
    let share = |of: usize| rounded(outcomes.iter().filter(|right| right[of]).count() as f64 / threads as f64);
    (threads > 0).then(|| Audit { threads, first_routes: share(0), candidate: share(1) })
}
