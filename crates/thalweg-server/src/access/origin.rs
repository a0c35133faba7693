//! Where a request comes from. A web page can make its visitor's browser call a server on loopback:
//! directly, or under a name of its own that it then points there.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::ConnectInfo,
    http::{Method, Uri, header, request::Parts, uri::Authority},
};
use thalweg_api::{Code, Problem};

/// What a proxy adds, and so says that the caller is not the one who connected.
const FORWARDING: [&str; 4] = ["forwarded", "via", "x-forwarded-for", "x-real-ip"];

/// Refuses a host name that is not ours, and a request that another site's page has made.
pub(crate) fn check(request: &Parts, hosts: &[String]) -> Result<(), Problem> {
    let is_listed = |name: &str| hosts.iter().any(|host| host.eq_ignore_ascii_case(name));
    let Some(host) = host(request) else {
        return Err(Problem::new(Code::ForeignHost, "the request names no host"));
    };
    // Only a name can be pointed elsewhere, so any address will do.
    if address_of(host.host()).is_none() && !is_listed(host.host()) {
        let detail = format!(
            "this server does not answer to {:?}; `hosts` in its configuration adds a name",
            host.host()
        );
        return Err(Problem::new(Code::ForeignHost, detail));
    }

    let is_ours = |origin: &[u8]| {
        let origin = Uri::try_from(origin).ok().and_then(|origin| origin.into_parts().authority);
        origin.is_some_and(|origin| origin == host || is_listed(origin.host()))
    };
    let header = |name: &str| request.headers.get(name).map(|value| value.as_bytes());
    let is_write = ![Method::GET, Method::HEAD].contains(&request.method);
    let is_cross_site =
        header("sec-fetch-site").is_some_and(|site| site != b"same-origin" && site != b"none");
    if is_write && is_cross_site || !header("origin").is_none_or(is_ours) {
        return Err(Problem::new(
            Code::CrossSite,
            "a page of another site may not call this server",
        ));
    }
    Ok(())
}

/// Whether the caller is on this machine, as far as can be told.
pub(super) fn is_local(request: &Parts) -> bool {
    let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
    let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();
    peer.is_some_and(|peer| is_loopback(peer.ip()))
        && host(request).and_then(|host| address_of(host.host())).is_some_and(is_loopback)
        && !FORWARDING.iter().any(|name| request.headers.contains_key(*name))
}

fn host(request: &Parts) -> Option<Authority> {
    match request.headers.get(header::HOST) {
        Some(host) => Authority::try_from(host.as_bytes()).ok(),
        None => request.uri.authority().cloned(),
    }
}

fn address_of(host: &str) -> Option<IpAddr> {
    if host.eq_ignore_ascii_case("localhost") {
        return Some([127, 0, 0, 1].into());
    }
    host.trim_matches(['[', ']']).parse().ok()
}
