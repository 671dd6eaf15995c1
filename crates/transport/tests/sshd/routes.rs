use std::fs;
use std::time::Duration;

use brine_transport::{Connector, SshOptions, Terminal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::server::{Sshd, assert_reaches, assert_says, both, connect, free_port, refusal, sshd, stdout};

fn hop(server: &Sshd) -> String {
    format!("{}@127.0.0.1:{}", server.user, server.port)
}

fn configured(server: &Sshd, host: &str, config: &str) -> SshOptions {
    fs::write(
        server.path("config"),
        config.replace("PORT", &server.port.to_string()).replace("HERE/", &server.path("").to_string_lossy()),
    )
    .unwrap();
    let mut options = server.options_for(host);
    options.config_files = vec![server.path("config")];
    options
}

#[tokio::test]
async fn a_closed_port_and_a_silent_one() {
    let server = sshd!();
    let mut options = server.options(&[]);
    options.port = free_port();
    for options in both(options.clone()) {
        assert_says(&refusal(&options).await, &["connect: ", "refused the connection"]);
        assert!(!connect(&options).await.err().unwrap().is_refusal());
    }

    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (options.port, options.timeout) = (silent.local_addr().unwrap().port(), Duration::from_secs(1));
    assert_says(&refusal(&options).await, &["timed out", "SSH greeting"]);
    // Returns only because we hung up.
    silent.accept().await.unwrap().0.read_to_end(&mut Vec::new()).await.unwrap();
    assert_says(&refusal(&both(options)[1]).await, &["timed out"]);
}

#[tokio::test]
async fn an_ipv6_address_with_or_without_brackets() {
    if TcpListener::bind("[::1]:0").await.is_err() {
        return eprintln!("skipped: this machine has no IPv6");
    }
    let server = sshd!("AddressFamily inet6");
    server.know(&format!("[::1]:{} {}", server.port, server.public("host")));
    let jump = format!("ProxyJump={}@[::1]:{}", server.user, server.port);
    for options in [&["HostName=::1"][..], &["HostName=[::1]"], &["HostName=::1", &jump]] {
        assert_reaches(&server.options(options)).await;
    }
}

#[tokio::test]
async fn a_connection_dropped_by_max_startups_is_tried_again() {
    let server = sshd!("MaxStartups 1");
    let mut squatter = TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
    squatter.read_u8().await.unwrap();
    let leave = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        drop(squatter);
    };
    let [builtin, system] = both(server.options(&[]));
    tokio::join!(assert_reaches(&builtin), assert_reaches(&system), leave);
}

#[tokio::test]
async fn hosts_share_one_login_to_their_jump_host() {
    let (jump, target) = (sshd!(), sshd!());
    target.shell(&format!(
        "cat {} >>known_hosts; cp id.pub {}",
        jump.path("known_hosts").display(),
        jump.path("authorized_keys").display()
    ));
    let options = target.options(&[&format!("ProxyJump={}", hop(&jump))]);
    let connector = Connector::new();
    let (first, second) = tokio::try_join!(connector.connect(&options), connector.connect(&options)).unwrap();
    first.close().await;
    assert_eq!(stdout(&second, "echo in").await, "in\n");
    assert_eq!(stdout(&connector.connect(&options).await.unwrap(), "echo in").await, "in\n");
    assert_eq!((target.logins(3).await, jump.logins(1).await), (3, 1));

    assert_reaches(&target.options(&[&format!("ProxyJump={0},{0}", hop(&jump))])).await;
    assert_eq!(jump.logins(3).await, 3);
}

#[tokio::test]
async fn a_jump_host_s_failure_is_named() {
    let server = sshd!("AllowTcpForwarding no");
    let mut options = server.options(&[&format!("ProxyJump={}", hop(&server))]);
    assert_says(&refusal(&options).await, &["AllowTcpForwarding"]);
    options.key_files = vec![server.path("host")];
    assert_says(&refusal(&options).await, &["login: jump host 127.0.0.1: Permission denied"]);
    assert_says(&refusal(&configured(&server, "127.0.0.1", "ProxyJump 127.0.0.1:PORT")).await, &["circle"]);
}

#[tokio::test]
async fn a_proxy_command_carries_the_session() {
    let server = sshd!();
    assert_reaches(&server.options(&["ProxyCommand=\"busybox nc %h %p\""])).await;
    assert_says(&refusal(&server.options(&["ProxyCommand=echo no way to %h >&2"])).await, &["no way to 127.0.0.1"]);

    let mut options = server.options(&["ProxyCommand=echo %r"]);
    options.user = format!("$(touch {})", server.path("ran").display());
    for options in both(options.clone()) {
        assert_says(&refusal(&options).await, &["would be code to a shell"]);
    }
    options.user = r"CORP\ann".into();
    options.apply("ProxyCommand=printf 'for %%s' '%r' >&2").unwrap();
    assert_says(&refusal(&options).await, &[r"for CORP\ann"]);
    assert!(!server.path("ran").exists());
}

#[tokio::test]
async fn a_gateway_that_refuses_the_proxy_command_is_a_refusal() {
    let server = sshd!();
    let (known, port) = (server.path("known_hosts"), server.port);
    let ssh = format!("ssh -F none -o PubkeyAuthentication=no -o UserKnownHostsFile={}", known.display());
    for options in both(server.options(&[&format!("ProxyCommand={ssh} -p {port} -W %h:%p 127.0.0.1")])) {
        let error = connect(&options).await.err().unwrap();
        assert!(error.is_refusal() && error.to_string().contains("Permission denied"), "{error}");
    }
}

#[tokio::test]
async fn ssh_config_fills_in_what_was_not_given() {
    let server = sshd!();
    server.shell("mkdir parts; printf 'Host web* !web9\n HostName 127.0.0.1\n' >parts/a.conf; cp id id-127.0.0.1");
    let config = "Include HERE/parts/*.conf\nMatch originalhost web1\n Port PORT\n\
                  Host *\n IdentityFile HERE/id-%h\n User nobody-at-all\n ForwardX11 yes\n Port 1\n";
    let mut options = configured(&server, "web1", config);
    assert_reaches(&options).await;
    options.port = free_port();
    assert_says(&refusal(&options).await, &[&format!("127.0.0.1 port {} refused", options.port)]);

    assert_reaches(&configured(&server, "127.0.0.1", "Port=PORT # here\nPort 1\nIdentityFile \"HERE/id\"\n")).await;
}

#[tokio::test]
async fn ssh_config_describes_the_jump_host_too() {
    let server = sshd!();
    let config = format!(
        "Host inner\n ProxyJump gate\nHost inner gate\n HostName 127.0.0.1\n Port PORT\n IdentityFile HERE/id\n User {}\n",
        server.user
    );
    for options in both(configured(&server, "inner", &config)) {
        assert_reaches(&options).await;
    }
    assert_eq!(server.logins(4).await, 4);
}

#[tokio::test]
async fn a_slip_in_ssh_config_is_an_error() {
    let server = sshd!();
    assert_says(&refusal(&configured(&server, "127.0.0.1", "Host 127.*\n Prot 22")).await, &["config", "line 2"]);
}

#[tokio::test]
async fn a_remote_forward_leads_back_here() {
    let server = sshd!();
    for index in 0..2 {
        let (service, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), free_port());
        let forward = format!("RemoteForward={port}:127.0.0.1:{}", service.local_addr().unwrap().port());
        let options = &both(server.options(&[&forward, "ExitOnForwardFailure=yes", "AddressFamily=inet"]))[index];
        let connection = connect(options).await.unwrap();
        assert_eq!(stdout(&connection, "echo in").await, "in\n");
        let mut caller = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        service.accept().await.unwrap().0.write_u8(42).await.unwrap();
        assert_eq!(caller.read_u8().await.unwrap(), 42);
        let second = async { connect(options).await?.run("true", Terminal::None).await };
        assert_says(&second.await.unwrap_err().to_string(), &[&format!("port {port}")]);
    }
}
