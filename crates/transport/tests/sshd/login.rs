use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use brine_transport::{Secret, SshOptions, ensure_key};

use crate::server::{Daemon, Sshd, assert_reaches, assert_says, both, connect, refusal, sshd, stdout};

fn with_key(server: &Sshd, name: &str) -> SshOptions {
    let mut options = server.options(&[]);
    options.key_files = vec![server.path(name)];
    options
}

fn agent_holding(server: &Sshd, keys: &str) -> Daemon {
    let mut command = Command::new("ssh-agent");
    let mut agent =
        Daemon(command.args(["-D", "-a"]).arg(server.path("agent")).stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(agent.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    server.shell(&format!("SSH_AUTH_SOCK=agent ssh-add -q {keys}"));
    agent
}

#[tokio::test]
async fn every_kind_and_form_of_key() {
    let server = sshd!();
    for kind in [
        "ed25519",
        "ecdsa",
        "ecdsa -b 521",
        "ecdsa -m PEM",
        "ecdsa -m PKCS8",
        "rsa -b 2048",
        "rsa -b 2048 -m PEM",
        "rsa -b 2048 -m PKCS8",
    ] {
        for passphrase in ["", "sesame"] {
            eprintln!("{kind} {passphrase:?}");
            server.shell(&format!(
                "rm -f key; ssh-keygen -qa 1 -t {kind} -N '{passphrase}' -f key; mv key.pub authorized_keys"
            ));
            let mut options = with_key(&server, "key");
            options.passphrase = Some(Secret::new("sesame"));
            let is_old = (kind, passphrase) == ("ecdsa -m PEM", "sesame");
            assert_eq!(connect(&options).await.unwrap().uses_system_ssh(), is_old);
        }
    }
}

#[tokio::test]
async fn a_key_saved_on_windows() {
    let server = sshd!();
    server.shell(r"{ printf '\357\273\277'; sed 's/$/\r/' id; } >saved");
    assert_reaches(&with_key(&server, "saved")).await;
}

#[tokio::test]
async fn a_refusal_says_what_became_of_each_key() {
    let server = sshd!();
    server.shell("ssh-keygen -qa 1 -t ed25519 -N sesame -f locked; echo words >junk");
    let mut options = server.options(&[]);
    options.key_files = ["host", "locked", "junk", "absent"].map(|name| server.path(name)).into();
    let parts = [
        "login: Permission denied",
        "host was refused",
        "locked needs a passphrase",
        "junk is not a private key",
        "absent cannot be read",
        "takes publickey",
    ];
    assert_says(&refusal(&options).await, &parts);
    options.passphrase = Some(Secret::new("barley"));
    assert_says(&refusal(&options).await, &["locked does not open with the passphrase"]);
}

#[tokio::test]
async fn certificates_beside_the_key_named_or_in_the_agent() {
    let server = sshd!();
    server.shell(&format!(": >authorized_keys; ssh-keygen -qs ca -I user -n {} id.pub", server.user));
    assert_reaches(&server.options(&[])).await;

    let _agent = agent_holding(&server, "id");
    let mut options = with_key(&server, "host");
    options.agent = Some(server.path("agent"));
    assert_reaches(&options).await;

    server.shell("mv id-cert.pub elsewhere");
    assert_says(&refusal(&server.options(&[])).await, &["Permission denied"]);
    assert_reaches(&server.options(&[&format!("CertificateFile={}", server.path("elsewhere").display())])).await;
}

#[tokio::test]
async fn the_agent_signs_unless_only_named_keys_may() {
    let server = sshd!();
    let _agent = agent_holding(&server, "id");
    let mut options = with_key(&server, "host");
    options.agent = Some(server.path("agent"));
    assert_reaches(&options).await;
    options.identities_only = true;
    assert_says(&refusal(&options).await, &["Permission denied"]);
    options.key_files = vec![server.path("id.pub")];
    assert_reaches(&options).await;
}

#[tokio::test]
async fn the_agent_is_forwarded_only_when_asked() {
    let server = sshd!();
    let _agent = agent_holding(&server, "id");
    for (option, expected) in [("ForwardAgent=yes", server.public("id")), ("ForwardAgent=no", String::new())] {
        let mut options = server.options(&[option]);
        options.agent = Some(server.path("agent"));
        for options in both(options) {
            assert_eq!(stdout(&connect(&options).await.unwrap(), "ssh-add -L").await, expected);
        }
    }
}

#[tokio::test]
async fn a_key_is_made_once_and_openssh_can_read_it() {
    let server = sshd!();
    let path = server.path("pki/ssh/key");
    let public = ensure_key(&path).unwrap();
    assert_eq!(ensure_key(&path).unwrap(), public);
    assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(server.shell("cp pki/ssh/key.pub authorized_keys; ssh-keygen -yf pki/ssh/key"), public);
    assert_reaches(&with_key(&server, "pki/ssh/key")).await;
}

#[tokio::test]
async fn a_server_with_few_algorithms() {
    let server = sshd!("KexAlgorithms ecdh-sha2-nistp256", "Ciphers aes128-gcm@openssh.com,aes256-ctr");
    assert_reaches(&server.options(&[])).await;
    assert_reaches(&server.options(&["Ciphers=aes128-gcm@openssh.com"])).await;
    assert_says(&refusal(&server.options(&["KexAlgorithms=-ecdh-*"])).await, &["cannot agree", "ecdh-sha2-nistp256"]);
}

#[tokio::test]
async fn a_host_may_want_two_keys() {
    let server = sshd!("AuthenticationMethods publickey,publickey");
    server.shell("cat ca.pub >>authorized_keys");
    assert_says(&refusal(&server.options(&[])).await, &["id was not enough"]);
    for options in both(server.options(&[&format!("IdentityFile={}", server.path("ca").display())])) {
        assert_reaches(&options).await;
    }
}

#[tokio::test]
async fn a_named_key_is_not_crowded_out_by_the_agent() {
    let server = sshd!("MaxAuthTries 2");
    let _agent = agent_holding(&server, "ca host host_ecdsa");
    for mut options in both(server.options(&[])) {
        options.agent = Some(server.path("agent"));
        assert_reaches(&options).await;
    }
}

#[tokio::test]
async fn a_server_that_hangs_up_at_the_first_failure_has_refused_and_is_not_tried_again() {
    let server = sshd!("MaxAuthTries 1", "LogLevel VERBOSE");
    for (options, count) in both(with_key(&server, "host")).into_iter().zip([1, 2]) {
        let error = connect(&options).await.err().unwrap();
        assert!(error.is_refusal() && error.to_string().contains("Too many authentication failures"), "{error}");
        assert_eq!(server.logged("Connection from", count).await, count);
    }
}
