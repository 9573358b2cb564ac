//! Signs in to Amazon MSK with IAM: the OAUTHBEARER token is a presigned request, which lasts a quarter of an hour.
//!
//! The library asks for a token only when a client is polled, and some never are before their first call. So each
//! client gets its first token as it is made, and later ones through its context.

use std::ffi::CString;

use anyhow::{Context, Result, ensure};
use rdkafka::admin::AdminClient;
use rdkafka::bindings::{rd_kafka_oauthbearer_set_token, rd_kafka_t};
use rdkafka::client::OAuthToken;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{IsError, KafkaResult};
use rdkafka::producer::{BaseProducer, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext};
use tracing::warn;

/// The library hands this property back with each request for a token, so it carries the region.
const REGION: &str = "sasl.oauthbearer.config";

/// What `kafka.msk_iam_region` implies.
pub(super) fn properties(region: &str) -> Result<Vec<(&'static str, &str)>> {
    if region.is_empty() {
        return Ok(Vec::new());
    }
    ensure!(cfg!(feature = "msk-iam"), "kafka.msk_iam_region needs a build with `--features msk-iam`");
    Ok(vec![("security.protocol", "sasl_ssl"), ("sasl.mechanism", "OAUTHBEARER"), (REGION, region)])
}

/// The items with which a `ClientContext` renews its token. The library renews those of OIDC by itself.
macro_rules! renews_tokens {
    () => {
        const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

        fn generate_oauth_token(
            &self,
            region: Option<&str>,
        ) -> Result<rdkafka::client::OAuthToken, Box<dyn std::error::Error>> {
            crate::kafka::iam::token(region).map_err(|error| format!("{error:#}").into())
        }
    };
}
pub(super) use renews_tokens;

pub(super) fn token(region: Option<&str>) -> Result<OAuthToken> {
    let signed = region.filter(|region| !region.is_empty()).and_then(|region| sign(region).transpose());
    let (token, lifetime_ms) = signed.context("set sasl.oauthbearer.method=oidc, or kafka.msk_iam_region")??;
    Ok(OAuthToken { token, principal_name: "askroute".into(), lifetime_ms })
}

/// A token, and when it expires.
#[cfg(feature = "msk-iam")]
fn sign(region: &str) -> Result<Option<(String, i64)>> {
    use std::time::{Duration, Instant};

    /// Clients come and go often, and finding credentials can take requests.
    const REUSE_FOR: Duration = Duration::from_secs(60);
    const TIMEOUT: Duration = Duration::from_secs(10);
    static LAST: parking_lot::Mutex<Option<(Instant, (String, i64))>> = parking_lot::Mutex::new(None);

    let mut last = LAST.lock();
    if last.as_ref().is_none_or(|(at, _)| at.elapsed() > REUSE_FOR) {
        let signing = aws_msk_iam_sasl_signer::generate_auth_token(aws_types::region::Region::new(region.to_owned()));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let signed = runtime.block_on(async { tokio::time::timeout(TIMEOUT, signing).await });
        *last = Some((Instant::now(), signed.context("AWS gave no credentials in time")??));
    }
    Ok(last.clone().map(|(_, signed)| signed))
}

#[cfg(not(feature = "msk-iam"))]
fn sign(_: &str) -> Result<Option<(String, i64)>> {
    Ok(None)
}

pub(super) trait MakeClient {
    /// Every client is made here.
    fn make<C: ClientContext, T: FromClientConfigAndContext<C> + Native>(&self, context: C) -> KafkaResult<T>;
}

impl MakeClient for ClientConfig {
    fn make<C: ClientContext, T: FromClientConfigAndContext<C> + Native>(&self, context: C) -> KafkaResult<T> {
        #[expect(clippy::disallowed_methods, reason = "this is what the others must call")]
        let client = self.create_with_context(context)?;
        if self.get(REGION).is_some() && self.get("sasl.oauthbearer.method").is_none() {
            // The library asks again at the first poll, and then reports the failure as its own.
            token(self.get(REGION)).and_then(|token| give(&client, token)).unwrap_or_else(|error| warn!("{error:#}"));
        }
        Ok(client)
    }
}

/// Goes to the C library, because the wrapper sets a token only when it is asked for one.
#[allow(unsafe_code)]
fn give(client: &impl Native, OAuthToken { token, principal_name, lifetime_ms }: OAuthToken) -> Result<()> {
    let (token, name, mut message) = (CString::new(token)?, CString::new(principal_name)?, [0; 256]);
    let (no_extensions, room) = (std::ptr::null_mut(), message.len());
    // SAFETY: the client and both strings outlive the call, which copies them and writes at most `room` bytes.
    let outcome = unsafe {
        let (token, name, message) = (token.as_ptr(), name.as_ptr(), message.as_mut_ptr());
        rd_kafka_oauthbearer_set_token(client.native(), token, lifetime_ms, name, no_extensions, 0, message, room)
    };
    ensure!(!outcome.is_error(), "the client refused its token: {outcome:?}");
    Ok(())
}

/// The wrapper's clients have no trait in common.
pub(super) trait Native {
    fn native(&self) -> *mut rd_kafka_t;
}

impl<C: ConsumerContext> Native for BaseConsumer<C> {
    fn native(&self) -> *mut rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ProducerContext> Native for BaseProducer<C> {
    fn native(&self) -> *mut rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ProducerContext + 'static> Native for ThreadedProducer<C> {
    fn native(&self) -> *mut rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ClientContext> Native for AdminClient<C> {
    fn native(&self) -> *mut rd_kafka_t {
        self.inner().native_ptr()
    }
}
