//! Tests what is particular to the system's `ssh`. The other files play their tests on both clients where they can.

use std::path::Path;
use std::time::Duration;

use brine_transport::{Connector, Secret, Terminal};
use tokio::io::AsyncReadExt;

use crate::server::{assert_reaches, assert_says, both, connect, refusal, sshd, stdout};

#[tokio::test]
async fn one_login_serves_every_command_and_nothing_is_left_behind() {
    let server = sshd!();
    let [_, options] = both(server.options(&[&format!(
        "ProxyCommand=sh -c 'echo $BRINE_SSH_FOLDER >{}; exec busybox nc %h %p'",
        server.path("folder").display()
    )]));
    let connection = connect(&options).await.unwrap();
    assert_eq!(stdout(&connection, "echo one").await, "one\n");
    let mut outliving = connection.exec("cat; echo two", Terminal::None).await.unwrap();
    drop(connection);
    let (folder, mut said) = (server.shell("cat folder"), String::new());
    assert!(Path::new(&folder).join("socket").exists());
    drop(outliving.writer);
    outliving.reader.read_to_string(&mut said).await.unwrap();
    assert_eq!((said.as_str(), server.logins(1).await), ("two\n", 1));
    while Path::new(&folder).exists() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_passphrase_opens_a_key_and_is_on_no_command_line() {
    let server = sshd!();
    server.shell("ssh-keygen -qpa 1 -N quince-lantern -f id");
    let [_, mut options] = both(server.options(&[]));
    assert_says(&refusal(&options).await, &["login: Permission denied"]);
    options.passphrase = Some(Secret::new("quince-lantern"));
    let connection = connect(&options).await.unwrap();
    let search = format!(
        "for p in $(grep -ls '{}[k]nown_hosts' /proc/[0-9]*/cmdline); do echo seen; grep -cs 'quince-[l]antern' $p ${{p%/*}}/environ -h; done",
        server.path("").display()
    );
    let found = stdout(&connection, &search).await;
    assert!(found.contains("seen") && !found.contains('1'), "{found}");
}

#[tokio::test]
async fn a_key_that_only_openssh_reads_is_handed_over_and_that_is_remembered() {
    let server = sshd!("LogLevel VERBOSE");
    server.shell("rm id; ssh-keygen -qt ecdsa -m PEM -N sesame -f id; cp id.pub authorized_keys");
    let (mut options, connector) = (server.options(&[]), Connector::new());
    options.passphrase = Some(Secret::new("sesame"));
    for _ in 0..2 {
        assert!(connector.connect(&options).await.unwrap().uses_system_ssh());
    }
    server.logged("Accepted publickey", 2).await;
    assert_eq!(server.logged("Connection from", 3).await, 3);
}

#[tokio::test]
async fn a_jump_host_that_needs_it_hands_its_target_over() {
    let (jump, target) = (sshd!("Ciphers aes128-ctr", "MACs umac-64@openssh.com"), sshd!());
    let (known, authorized) = (jump.path("known_hosts"), jump.path("authorized_keys"));
    target.shell(&format!("cat {} >>known_hosts; cp id.pub {}", known.display(), authorized.display()));
    let options = target.options(&[&format!("ProxyJump={}@127.0.0.1:{}", jump.user, jump.port)]);
    assert_reaches(&options).await;
    assert_eq!((jump.logins(1).await, target.logins(1).await), (1, 1));
    jump.shell(": >authorized_keys");
    assert!(connect(&options).await.err().unwrap().is_refusal());
}
