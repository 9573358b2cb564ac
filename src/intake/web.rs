//! The HTTP client that asks a registry, a forum or a teacher.

use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

/// It trusts the system's certificates, and leaves every status to its caller.
pub fn client(timeout: Duration) -> ureq::Agent {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
    let config = ureq::Agent::config_builder().tls_config(tls).timeout_global(Some(timeout));
    config.http_status_as_error(false).build().new_agent()
}
