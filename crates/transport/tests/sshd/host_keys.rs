use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use brine_transport::{Connector, Secret};

use crate::server::{assert_reaches, assert_says, both, connect, refusal, sshd};

#[tokio::test]
async fn each_way_of_listing_a_key() {
    let server = sshd!();
    let [host, ecdsa, other, ca] = ["host", "host_ecdsa", "id", "ca"].map(|key| server.public(key));
    let listings = [
        format!("# note\nnonsense\nNAME {ecdsa}"),
        format!("NAME {other}NAME {host}"),
        format!("a,[127.0.0.?]:*,b {host}"),
        format!("127.0.0.1 {host}"),
        format!("@cert-authority * {ca}"),
        format!("\u{feff}NAME\t{}\r\n", host.trim()),
    ];
    for listing in listings {
        eprintln!("{listing}");
        server.know(&listing);
        assert_reaches(&server.options(&[])).await;
    }
    server.know(&format!("NAME {host}"));
    server.shell("ssh-keygen -Hf known_hosts; grep -q '^|1|' known_hosts");
    assert_reaches(&server.options(&[])).await;
    server.know(&format!("nickname {host}"));
    assert_reaches(&server.options(&["HostKeyAlias=nickname"])).await;
}

#[tokio::test]
async fn each_reason_to_refuse_a_key() {
    let server = sshd!();
    let [host, other, ca] = ["host", "id", "ca"].map(|key| server.public(key));
    let cases = [
        (String::new(), "StrictHostKeyChecking=ask", "is not known (ssh-ed25519 SHA256:"),
        (format!("*,!NAME,!127.0.0.1 {host}"), "StrictHostKeyChecking=yes", "is not known"),
        (format!("\nNAME {other}"), "StrictHostKeyChecking=accept-new", "known_hosts:2 lists another"),
        (format!("NAME {host}@revoked * {host}"), "StrictHostKeyChecking=no", "is revoked"),
        (format!("@cert-authority * {ca}@revoked * {ca}"), "StrictHostKeyChecking=no", "is revoked"),
        (format!("@cert-authority * {other}"), "StrictHostKeyChecking=yes", "is not known"),
        (format!("@cert-authority * {ca}"), "HostKeyAlias=another", "does not list that name"),
    ];
    for (listing, option, reason) in cases {
        server.know(&listing);
        let [builtin, system] = both(server.options(&[option]));
        assert_says(&refusal(&builtin).await, &["host key: ", reason]);
        assert_says(&refusal(&system).await, &["host key: "]);
    }
}

#[tokio::test]
async fn a_new_key_is_recorded_as_openssh_reads_it() {
    let server = sshd!();
    for hash in ["HashKnownHosts=no", "HashKnownHosts=yes"] {
        server.know("# no final newline");
        assert_reaches(&server.options(&["StrictHostKeyChecking=accept-new", hash])).await;
        server.shell(&format!("ssh-keygen -F '[127.0.0.1]:{}' -f known_hosts", server.port));
        assert_reaches(&server.options(&["StrictHostKeyChecking=yes"])).await;
    }
}

#[tokio::test]
async fn a_changed_key_that_is_let_through_gets_no_password() {
    let server = sshd!();
    for options in both(server.options(&["StrictHostKeyChecking=no", "LogLevel=QUIET"])) {
        server.know(&format!("NAME {}", server.public("host")));
        assert!(connect(&options).await.unwrap().is_trusted());
        server.know(&format!("NAME {}", server.public("id")));
        assert!(!connect(&options).await.unwrap().is_trusted());
    }
    for mut options in both(server.options(&["StrictHostKeyChecking=no", "PubkeyAuthentication=no"])) {
        options.password = Some(Secret::new("secret"));
        assert_says(&refusal(&options).await, &["the password was withheld"]);
    }
}

#[tokio::test]
async fn an_unknown_key_is_asked_about_once() {
    let server = sshd!();
    server.know("");
    let options = server.options(&[]);
    assert!(Connector::new().asking(|_| false).connect(&options).await.is_err());
    assert!(Connector::new().asking(|_| true).connect(&server.options(&["StrictHostKeyChecking=yes"])).await.is_err());
    assert!(
        Connector::new().asking(|_| true).connect(&server.options(&["UserKnownHostsFile=/dev/null"])).await.is_ok()
    );

    let questions = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&questions);
    let connector = Connector::new().asking(move |_| counted.fetch_add(1, Ordering::SeqCst) == 0);
    tokio::try_join!(connector.connect(&options), connector.connect(&options)).unwrap();
    assert_eq!(questions.load(Ordering::SeqCst), 1);
    assert_reaches(&options).await;
}

#[tokio::test]
async fn the_system_s_ssh_asks_the_same_question() {
    let server = sshd!();
    server.know("");
    let [_, options] = both(server.options(&[]));
    assert_says(&refusal(&options).await, &["is not known (ED25519 SHA256:"]);
    let name = format!("The host key of [127.0.0.1]:{} is not known", server.port);
    Connector::new().asking(move |question| question.starts_with(&name)).connect(&options).await.unwrap();
    assert_reaches(&options).await;
}
