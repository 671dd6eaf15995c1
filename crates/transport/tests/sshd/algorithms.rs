use crate::server::{assert_reaches, assert_says, both, connect, refusal, sshd, stdout};

#[tokio::test]
async fn whatever_openssh_offers_by_default_is_reached() {
    for (line, is_handed_over) in [
        ("MACs hmac-sha1", false),
        ("KexAlgorithms sntrup761x25519-sha512@openssh.com", false),
        ("MACs umac-128-etm@openssh.com", true),
    ] {
        let server = sshd!(line, "Ciphers aes128-ctr");
        let connection = connect(&server.options(&[])).await.unwrap();
        assert_eq!((stdout(&connection, "echo in").await.trim(), connection.uses_system_ssh()), ("in", is_handed_over));
    }
}

#[tokio::test]
async fn an_old_algorithm_is_offered_only_if_it_is_named() {
    for (key, name, is_handed_over) in [
        ("KexAlgorithms", "diffie-hellman-group14-sha1", false),
        ("Ciphers", "aes256-cbc", false),
        ("HostKeyAlgorithms", "ssh-rsa", false),
        ("Ciphers", "3des-cbc", true),
    ] {
        let server = sshd!(&format!("{key} {name}"), "HostKey HERE/host_rsa");
        server.know(&format!("NAME {}NAME {}", server.public("host"), server.public("host_rsa")));
        for options in both(server.options(&[])) {
            assert_says(&refusal(&options).await, &["cannot agree", name]);
        }
        let connection = connect(&server.options(&[&format!("{key}=+{name}")])).await.unwrap();
        assert_eq!((stdout(&connection, "echo in").await.trim(), connection.uses_system_ssh()), ("in", is_handed_over));
    }
}

#[tokio::test]
async fn a_short_rsa_key_is_neither_trusted_nor_offered() {
    let server = sshd!("HostKey HERE/host_rsa");
    server.know(&format!("NAME {}", server.public("host_rsa")));
    assert_reaches(&server.options(&[])).await;
    for options in both(server.options(&["RequiredRSASize=2048", "StrictHostKeyChecking=no"])) {
        assert_says(&refusal(&options).await, &["host key: "]);
    }
    server.know(&format!("NAME {}", server.public("host")));
    server.shell("cp host_rsa id; mv host_rsa.pub authorized_keys; rm id.pub");
    assert_reaches(&server.options(&["PubkeyAcceptedAlgorithms=rsa-sha2-256"])).await;
    assert_says(&refusal(&server.options(&["RequiredRSASize=2048"])).await, &["shorter than RequiredRSASize"]);
    assert_says(&refusal(&server.options(&["PubkeyAcceptedAlgorithms=ssh-ed25519"])).await, &["is not among"]);
}

#[tokio::test]
async fn a_host_certificate_signed_with_sha1_is_trusted_only_if_that_is_named() {
    let server = sshd!("HostKey HERE/host_rsa", "HostCertificate HERE/host_rsa-cert.pub");
    server.know(&format!("@cert-authority * {}", server.public("host_rsa")));
    let only_rsa = "HostKeyAlgorithms=rsa-sha2-512";
    assert_says(&refusal(&server.options(&[only_rsa])).await, &["CASignatureAlgorithms"]);
    assert_reaches(&server.options(&[only_rsa, "CASignatureAlgorithms=+ssh-rsa"])).await;
}

#[tokio::test]
async fn keys_are_renewed_at_the_rekey_limit() {
    let server = sshd!("LogLevel DEBUG1");
    let connection = connect(&server.options(&["RekeyLimit=64K"])).await.unwrap();
    assert_eq!(stdout(&connection, "head -c 3000000 /dev/zero").await.len(), 3_000_000);
    server.logged("SSH2_MSG_KEXINIT received", 2).await;
}
