//! `askroute model try`: a candidate beside the live model, on the cluster's own recent threads.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::contract::{Id, Orientation, Route};
use crate::engine::Inspected;
use crate::engine::routing::Basis;
use crate::kafka::Cluster;
use crate::model::{Model, rounded};
use crate::review::{Scope, predict_routes};
use crate::settings::Settings;

#[derive(Serialize)]
struct Comparison<'a> {
    threads: usize,
    labelled: usize,
    live: Scores,
    candidate: Scores,
    routes_changed: usize,
    changes: Vec<Rerouted<'a>>,
}

#[derive(Serialize)]
struct Scores {
    to_users: usize,
    /// The share of the labelled threads whose route suits their label.
    accuracy: Option<f64>,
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
    let recent = recent_threads(cluster, most)?;
    let threads = Vec::from_iter(recent.values().map(|inspected| &inspected.thread));
    let routes = |model| -> Result<Vec<Route>> {
        let (predictions, _) = predict_routes(model, &threads, Scope::of(false, false, settings), settings)?;
        let threshold = settings.routing.threshold;
        Ok(predictions
            .iter()
            .map(|it| it.basis.and_then(Basis::route).unwrap_or(Route::at(it.question, threshold)))
            .collect())
    };
    let (live, candidate) = (routes(live)?, routes(candidate)?);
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
    let comparison = Comparison { threads: threads.len(), labelled, live, candidate, routes_changed, changes };
    super::terminal::print_json(&comparison)
}

/// Reads the changelog twice, so that only the texts of the chosen threads are ever in memory.
fn recent_threads(cluster: &Cluster, most: usize) -> Result<BTreeMap<Id, Inspected>> {
    let by_time = BTreeSet::from_iter(cluster.thread_statuses()?.into_iter().map(|(id, status)| (status.seen_at, id)));
    let chosen = BTreeSet::from_iter(by_time.into_iter().rev().take(most).map(|(_, id)| id));
    cluster.inspect(|thread| chosen.contains(thread))
}
