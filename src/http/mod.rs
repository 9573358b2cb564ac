//! The daemon's HTTP side. It changes no state.

mod classify;
mod server;
mod webhooks;

pub use server::{ConnectionLimits, serve};
pub use webhooks::Webhooks;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};

use crate::review::Reviewer;
use crate::runtime::{ModelReplica, Shared, clock};
use crate::telemetry::METRICS;

/// Metrics and health checks.
pub fn probes(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .with_state(shared)
}

/// Those, and what needs the cluster's model.
pub fn router(shared: Arc<Shared>, reviewer: Arc<Reviewer>) -> Router {
    let api =
        Router::new().route("/v1/model", get(model)).route("/v1/classify", classify::route(shared.clone(), reviewer));
    api.with_state(shared.clone()).merge(probes(shared))
}

async fn metrics(State(shared): State<Arc<Shared>>) -> Response {
    METRICS.ready.set(unready(&shared).is_empty().into());
    METRICS.clock_jump_seconds.set(clock::jump_seconds());
    match prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn healthz(State(shared): State<Arc<Shared>>) -> Response {
    probe("stalled", &shared.health.stalled())
}

async fn readyz(State(shared): State<Arc<Shared>>) -> Response {
    probe("not ready", &unready(&shared))
}

async fn model(State(shared): State<Arc<Shared>>) -> Response {
    match tokio::task::spawn_blocking(move || {
        shared.replica.get().map(|replica| ModelReplica::lock_to_study(replica).describe())
    })
    .await
    {
        Ok(Some(Ok(description))) => Json(description).into_response(),
        Ok(None) => probe("not ready", &["lessons".into()]),
        _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn unready(shared: &Shared) -> Vec<String> {
    if shared.is_stopping() { vec!["stopping".into()] } else { shared.health.unready() }
}

fn probe(problem: &str, loops: &[String]) -> Response {
    match loops {
        [] => "ok\n".into_response(),
        _ => (StatusCode::SERVICE_UNAVAILABLE, format!("{problem}: {}\n", loops.join(", "))).into_response(),
    }
}
