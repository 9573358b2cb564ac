//! `POST /discourse` and `POST /github`: a platform's webhooks, acknowledged once Kafka has their events.

use std::sync::Arc;

use anyhow::Context;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use hashlink::LruCache;
use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use crate::contract::{Event, Id, MAX_EVENT_BYTES, Time};
use crate::intake::{Delivery, Forums, Platform, is_signed};
use crate::kafka::{Arrivals, Fingerprint, Sink};
use crate::runtime::Shared;
use crate::telemetry::METRICS;

/// Hours of a busy forum's deliveries, in about 7 MB.
const MAX_REMEMBERED_FAILURES: usize = 100_000;

pub struct Webhooks {
    shared: Arc<Shared>,
    sink: Arc<Sink>,
    arrivals: Arc<Arrivals>,
    forums: Forums,
    /// Bounds the memory that bodies take.
    requests: Semaphore,
    /// When each body that could not be taken first came. Discourse retries it under a new id, perhaps after later ones.
    failures: Mutex<LruCache<Fingerprint, Time>>,
}

/// Marks a fault that is not the payload's.
#[derive(Debug, thiserror::Error)]
#[error("deliver this again")]
struct Unavailable;

/// The message goes to the sender alone, since it may quote the payload.
struct Failure(StatusCode, String);

fn fail(status: StatusCode, cause: impl ToString) -> Failure {
    Failure(status, cause.to_string())
}

impl Webhooks {
    pub fn new(shared: Arc<Shared>, sink: Arc<Sink>, arrivals: Arc<Arrivals>) -> Arc<Self> {
        let settings = &shared.settings.webhooks;
        let (requests, forums) = (Semaphore::new(settings.max_requests.into()), Forums::new(&settings.discourse));
        let failures = Mutex::new(LruCache::new(MAX_REMEMBERED_FAILURES));
        Arc::new(Self { shared, sink, arrivals, forums, requests, failures })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        let routes = Platform::BOTH.into_iter().fold(Router::new(), |routes, platform| {
            let service = self.clone();
            let handler = move |request: Request| async move { service.respond(platform, request).await };
            routes.route(&format!("/{}", <&str>::from(platform)), post(handler))
        });
        routes.layer(DefaultBodyLimit::max(self.shared.settings.webhooks.max_body.as_u64() as usize))
    }

    pub fn is_idle(&self) -> bool {
        self.requests.available_permits() == usize::from(self.shared.settings.webhooks.max_requests)
    }

    async fn respond(self: &Arc<Self>, platform: Platform, request: Request) -> Response {
        let (name, result) = (<&str>::from(platform), self.publish(platform, request).await);
        let outcome = match result {
            Ok(0) => "ignored",
            Ok(_) => "published",
            Err(Failure(StatusCode::UNAUTHORIZED, _)) => "unsigned",
            Err(Failure(StatusCode::SERVICE_UNAVAILABLE, _)) => "unavailable",
            Err(_) => "refused",
        };
        METRICS.webhooks.with_label_values(&[name, outcome]).inc();
        match result {
            Ok(events) => Json(json!({ "events": events })).into_response(),
            Err(Failure(status, cause)) => (status, Json(json!({ "error": cause }))).into_response(),
        }
    }

    /// How many events Kafka took.
    async fn publish(self: &Arc<Self>, platform: Platform, request: Request) -> Result<usize, Failure> {
        let unavailable = |cause: &str| fail(StatusCode::SERVICE_UNAVAILABLE, cause);
        let _place = self.requests.try_acquire().map_err(|_| unavailable("webhooks.max_requests are under way"))?;
        if self.shared.is_stopping() {
            return Err(unavailable("stopping"));
        }
        let deadline = Instant::now() + self.shared.settings.webhooks.timeout;
        let late = |_| fail(StatusCode::REQUEST_TIMEOUT, "the body took longer than webhooks.timeout");
        let (headers, body) = timeout_at(deadline, self.signed(platform, request)).await.map_err(late)??;
        let attempt = fingerprint(&headers, &[platform.headers().event, platform.headers().signature]);
        let now = self.failures.lock().remove(&attempt).unwrap_or_else(Time::now);
        let published = timeout_at(deadline, async {
            // It may have to ask the forum or Kafka.
            let service = self.clone();
            let events = spawn_blocking(move || service.events(platform, &headers, &body, now)).await;
            let events = events.map_err(|error| fail(StatusCode::INTERNAL_SERVER_ERROR, error))??;
            self.sink.send(&events).await.map_err(|error| unavailable(&format!("{Unavailable}: {error:#}")))?;
            Ok(events.len())
        });
        let late = |_| Err(unavailable(&format!("{Unavailable}: it was not stored within webhooks.timeout")));
        published.await.unwrap_or_else(late).inspect_err(|Failure(status, cause)| {
            if *status == StatusCode::SERVICE_UNAVAILABLE {
                self.failures.lock().insert(attempt, now);
                warn!(?platform, "a webhook was told to {cause}");
            } else {
                warn!(?platform, %status, "refused a signed webhook: the platform's list of deliveries shows why");
            }
        })
    }

    async fn signed(&self, platform: Platform, request: Request) -> Result<(HeaderMap, Bytes), Failure> {
        let (settings, headers) = (&self.shared.settings.webhooks, request.headers().clone());
        let body = Bytes::from_request(request, &()).await.map_err(|error| match error.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                fail(status, format!("the body is over webhooks.max_body ({})", settings.max_body))
            }
            status => fail(status, error.body_text()),
        })?;
        let (name, signature) = (<&str>::from(platform), platform.headers().signature);
        match text(&headers, signature).zip(platform.secret(settings)) {
            Some((signature, secret)) if is_signed(&body, signature, secret) => Ok((headers, body)),
            _ => Err(fail(StatusCode::UNAUTHORIZED, format!("{signature} is not made with webhooks.{name}.secret"))),
        }
    }

    /// Each event's key and JSON.
    fn events(
        &self,
        platform: Platform,
        headers: &HeaderMap,
        body: &[u8],
        now: Time,
    ) -> Result<Vec<(Id, Vec<u8>)>, Failure> {
        let (names, bad) = (platform.headers(), |cause: String| fail(StatusCode::BAD_REQUEST, cause));
        let event = text(headers, names.event).ok_or_else(|| bad(format!("{} is missing", names.event)))?;
        let site = names.site.and_then(|name| text(headers, name));
        let arrival = || match text(headers, names.delivery) {
            Some(_) => {
                let delivery = fingerprint(headers, &[names.delivery, names.event, names.signature]);
                self.arrivals.first(delivery, now).context(Unavailable)
            }
            None => Ok(now),
        };
        let is_public = |category| self.forums.is_public(site, category).context(Unavailable);
        let delivery = Delivery { event, site, body, arrival: &arrival, is_public: &is_public };
        let events = platform.events(&delivery, &self.shared.settings.webhooks).map_err(|error| {
            let status =
                if error.is::<Unavailable>() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST };
            fail(status, format!("{error:#}"))
        })?;
        let encode = |event: Event| match serde_json::to_vec(&event).map_err(|error| bad(error.to_string()))? {
            json if json.len() <= MAX_EVENT_BYTES => Ok((event.question_id, json)),
            _ => Err(fail(StatusCode::PAYLOAD_TOO_LARGE, format!("an event has at most {MAX_EVENT_BYTES} bytes"))),
        };
        events.into_iter().map(encode).collect()
    }
}

/// Of these headers. The signature stands for the body.
fn fingerprint(headers: &HeaderMap, names: &[&str]) -> Fingerprint {
    let values = Vec::from_iter(names.iter().map(|name| text(headers, name).unwrap_or_default()));
    let hash = Sha256::digest(values.join("\n"));
    std::array::from_fn(|index| hash[index])
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
