//! `POST /v1/classify`: the live model's opinion of a thread, or of a list of them.

use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::contract::{Id, Orientation, Reason, Route, Signals, Views};
use crate::engine::routing::{Grounds, Ruling};
use crate::intake::{Needs, log_once, parse_thread};
use crate::model::Explanation;
use crate::model::text::Features;
use crate::model::thread::WholeThread;
use crate::review::{Consulted, Reviewer, Scope};
use crate::runtime::{ModelReplica, Shared};

/// Past this share of `http.timeout` the fast model decides alone, so that a long list is still answered.
const SECOND_OPINIONS_SHARE: f32 = 0.8;

struct Service {
    shared: Arc<Shared>,
    reviewer: Arc<Reviewer>,
    /// Bounds the memory that bodies take.
    requests: Semaphore,
    /// Bounds the processor time that is taken from routing.
    cores: Arc<Semaphore>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Parameters {
    explain: bool,
}

#[derive(Serialize)]
struct Reply {
    id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    community: Option<Id>,
    orientation: Orientation,
    p_subjective: f64,
    route: Route,
    reason: Reason,
    views: Views,
    signals: Signals,
    model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    second_opinion: Option<Consulted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Explanation>,
}

struct Failure(StatusCode, String);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl Failure {
    fn bad(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }

    fn unavailable(cause: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
    }

    fn late() -> Self {
        Self::unavailable("the request took longer than http.timeout")
    }
}

pub fn route<S: Clone + Send + Sync + 'static>(shared: Arc<Shared>, reviewer: Arc<Reviewer>) -> MethodRouter<S> {
    let limits = &shared.settings.http;
    let (requests, cores) = (Semaphore::new(limits.max_requests.into()), Semaphore::new(limits.cores.into()).into());
    let body_limit = DefaultBodyLimit::max(limits.max_body.as_u64() as usize);
    post(handle).layer(body_limit).with_state(Arc::new(Service { shared, reviewer, requests, cores }))
}

async fn handle(State(service): State<Arc<Service>>, request: Request) -> Result<Response, Failure> {
    let busy = |_| Failure::unavailable("http.max_requests are under way already");
    let (_place, timeout) = (service.requests.try_acquire().map_err(busy)?, service.shared.settings.http.timeout);
    tokio::time::timeout(timeout, service.serve(request)).await.map_err(|_| Failure::late())?
}

impl Service {
    async fn serve(&self, request: Request) -> Result<Response, Failure> {
        let (started, shared, reviewer) = (Instant::now(), self.shared.clone(), self.reviewer.clone());
        let Query(parameters) = Query::try_from_uri(request.uri()).map_err(|error| Failure::bad(error.body_text()))?;
        let body = Bytes::from_request(request, &()).await.map_err(|error| match error.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Failure(status, format!("the body is over http.max_body ({})", shared.settings.http.max_body))
            }
            status => Failure(status, error.body_text()),
        })?;
        let core = self.cores.clone().acquire_owned().await.map_err(Failure::unavailable)?;
        // The permit goes with the work, which a timeout or a client that hangs up does not interrupt.
        let work = tokio::task::spawn_blocking(move || {
            let _core = core;
            respond(&shared, &reviewer, &body, &parameters, started)
        });
        work.await.map_err(|_| Failure(StatusCode::INTERNAL_SERVER_ERROR, "classifying failed".into()))?
    }
}

fn respond(
    shared: &Shared,
    reviewer: &Reviewer,
    body: &[u8],
    parameters: &Parameters,
    started: Instant,
) -> Result<Response, Failure> {
    let Shared { settings, replica, .. } = shared;
    let replica = replica.get().ok_or_else(|| Failure::unavailable("the cluster's model has not been read yet"))?;
    let json = str::from_utf8(body).map_err(Failure::bad)?.trim_start_matches('\u{feff}').trim_ascii_start();
    let mut features = Features::default();
    let has_time = || started.elapsed() < settings.http.timeout.mul_f32(SECOND_OPINIONS_SHARE);
    let mut opinion = |thread| match started.elapsed() < settings.http.timeout {
        true => judge(thread, (shared, replica), Some(reviewer).filter(|_| has_time()), parameters, &mut features),
        false => Err(Failure::late()),
    };
    if !json.starts_with('[') {
        return Ok(Json(opinion(parse(json)?)?).into_response());
    }
    // Left unparsed until they are counted, since an empty thread takes far more memory than its text.
    let batch: Vec<&serde_json::value::RawValue> = serde_json::from_str(json).map_err(Failure::bad)?;
    if batch.len() > settings.http.max_threads {
        let cause = format!("{} threads, and http.max_threads is {}", batch.len(), settings.http.max_threads);
        return Err(Failure(StatusCode::PAYLOAD_TOO_LARGE, cause));
    }
    let opinions = batch.iter().enumerate().map(|(index, thread)| {
        opinion(parse(thread.get()).map_err(|Failure(_, cause)| Failure::bad(format!("[{index}]: {cause}")))?)
    });
    Ok(Json(opinions.collect::<Result<Vec<_>, _>>()?).into_response())
}

fn parse(json: &str) -> Result<WholeThread, Failure> {
    parse_thread(json, Needs::default(), &mut log_once).map_err(Failure::bad)
}

/// The model is locked only while it is read, so that neither a list nor the encoder holds up lessons or routing.
fn judge(
    thread: WholeThread,
    (Shared { settings, .. }, replica): (&Shared, &parking_lot::RwLock<ModelReplica>),
    reviewer: Option<&Reviewer>,
    parameters: &Parameters,
    features: &mut Features,
) -> Result<Reply, Failure> {
    let mut grounds = Grounds::of_thread(&thread, replica.read().scorer().model, settings, features);
    let is_due = Scope::of(false, false, settings).covers(&grounds, replica.read().scorer().model, settings);
    if let Some(reviewer) = reviewer.filter(|_| is_due) {
        let failed = |_| Failure(StatusCode::INTERNAL_SERVER_ERROR, "the encoder failed".into());
        let opinion = reviewer.assess(&[(&thread, grounds.reading.is_english)]).map_err(failed)?.pop().flatten();
        grounds.consider(opinion.as_ref(), replica.read().scorer().model);
    }
    let replica = replica.read();
    let scorer = replica.scorer();
    let ruling @ Ruling { p_subjective, basis, views, signals, .. } = grounds.judge(scorer.model, settings);
    Ok(Reply {
        explanation: parameters.explain.then(|| grounds.explain(&thread, scorer.model, settings, Explanation::WORDS)),
        id: thread.id,
        community: thread.community,
        orientation: Orientation::of(p_subjective),
        p_subjective,
        route: ruling.route(),
        reason: basis.reason(),
        views,
        signals,
        model: scorer.name.into(),
        second_opinion: is_due.then(|| Consulted::of(&grounds)),
    })
}
