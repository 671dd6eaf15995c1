use brine_transport::{Channel, Connection, Error, Exit, LocalOptions, Output, Terminal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::oneshot;

use crate::server::{both, connect, sshd, stdout};

#[tokio::test]
async fn ssh_and_the_local_shell_behave_alike() {
    let server = sshd!();
    let [builtin, system] = both(server.options(&[]));
    for connection in
        [connect(&builtin).await.unwrap(), connect(&system).await.unwrap(), Connection::local(LocalOptions::default())]
    {
        let late_status =
            connection.run(r"printf '\377'; echo no >&2; exec >&- 2>&-; sleep 0.1; exit 7", Terminal::None);
        let expected = Output { stdout: vec![0xff], stderr: b"no\n".to_vec(), exit: Exit::Code(7) };
        assert_eq!(late_status.await.unwrap(), expected);

        assert_eq!(connection.run("exit 255", Terminal::None).await.unwrap().exit, Exit::Code(255));
        assert!(matches!(connection.run("kill -9 $$", Terminal::None).await.unwrap().exit, Exit::Signal(_)));
        assert!(matches!(connection.run("cat /dev/zero", Terminal::None).await, Err(Error::TooMuchOutput { .. })));

        let Channel { mut reader, mut writer, process } = connection.exec("cat", Terminal::None).await.unwrap();
        let sent: Vec<u8> = (0..=250).cycle().take(12 << 20).collect();
        let mut received = Vec::new();
        let send = async { writer.write_all(&sent).await.and(writer.shutdown().await) };
        tokio::try_join!(send, reader.read_to_end(&mut received)).unwrap();
        assert!(received == sent);
        assert_eq!(process.exit().await, Exit::Code(0));
    }
}

#[tokio::test]
async fn a_terminal_translates_nothing() {
    let server = sshd!();
    for options in both(server.options(&[])) {
        let connection = connect(&options).await.unwrap();
        assert_eq!(connection.run("test -t 0 && echo tty", Terminal::Raw).await.unwrap().stdout, b"tty\n");
        let mut channel = connection.exec("head -c 7", Terminal::Raw).await.unwrap();
        let (sent, mut received) = (b"\n~.\r\x03\x04\xff", Vec::new());
        channel.write_all(sent).await.unwrap();
        channel.read_to_end(&mut received).await.unwrap();
        assert_eq!(received, sent);
    }
}

#[tokio::test]
async fn a_cut_connection_is_not_an_exit() {
    let server = sshd!();
    for options in both(server.options(&[])) {
        let connection = connect(&options).await.unwrap();
        assert!(connection.is_open());
        assert!(matches!(connection.run("kill -9 $PPID", Terminal::None).await, Err(Error::Lost)));
        assert!(matches!(connection.run("true", Terminal::None).await, Err(Error::Lost)));
        assert!(!connection.is_open());
    }
}

const IMPATIENT: [&str; 2] = ["ServerAliveInterval=1", "ServerAliveCountMax=1"];

#[tokio::test]
async fn keepalive_notices_a_host_gone_silent() {
    let server = sshd!();
    for options in both(server.options(&IMPATIENT)) {
        let connection = connect(&options).await.unwrap();
        let outcome = connection.run("echo $PPID >~/session; kill -STOP $PPID", Terminal::None).await;
        server.shell("kill -9 $(cat session)");
        assert!(matches!(outcome, Err(Error::Lost)));
    }
}

/// Relays one connection to `port` until `freeze` fires, and then holds it open without reading.
async fn relay(listener: TcpListener, port: u16, freeze: oneshot::Receiver<()>) {
    let mut near = listener.accept().await.unwrap().0;
    let mut far = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
        _ = freeze => std::future::pending().await,
    }
}

#[tokio::test]
async fn a_host_lost_during_an_upload_is_noticed_as_soon() {
    let server = sshd!();
    server.know(&format!("* {}", server.public("host")));
    // Both a proxy's pipe and a small socket fill up long before the channel's window does.
    let proxied = [&IMPATIENT[..], &["ProxyCommand=busybox nc %h %p"]].concat();
    let lose = async |mut options: brine_transport::SshOptions| {
        let (socket, (freeze, frozen)) = (TcpSocket::new_v4().unwrap(), oneshot::channel());
        socket.set_recv_buffer_size(4096).unwrap();
        nix::sys::socket::setsockopt(&socket, nix::sys::socket::sockopt::TcpMaxSeg, &600).unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        options.port = socket.local_addr().unwrap().port();
        tokio::spawn(relay(socket.listen(1).unwrap(), server.port, frozen));
        let connection = connect(&options).await.unwrap();
        let Channel { mut reader, mut writer, process } =
            connection.exec("echo; cat >/dev/null", Terminal::None).await.unwrap();
        reader.read_u8().await.unwrap();
        freeze.send(()).unwrap();
        assert!(tokio::io::copy(&mut tokio::io::repeat(0), &mut writer).await.is_err());
        assert_eq!(process.exit().await, Exit::Lost);
    };
    let [builtin, system] = both(server.options(&IMPATIENT));
    let all = async { tokio::join!(lose(builtin), lose(system), lose(server.options(&proxied))) };
    tokio::time::timeout(std::time::Duration::from_secs(120), all).await.unwrap();
}

#[tokio::test]
async fn a_host_that_allows_one_session_runs_commands_in_turn_and_side_by_side() {
    let server = sshd!("MaxSessions 1");
    for (options, earlier) in both(server.options(&[])).into_iter().zip([0, 2]) {
        let connection = connect(&options).await.unwrap();
        for _ in 0..3 {
            assert_eq!(stdout(&connection, "echo in").await, "in\n");
        }
        let _held = connection.exec("cat", Terminal::None).await.unwrap();
        for _ in 0..2 {
            assert_eq!(stdout(&connection, "echo beside").await, "beside\n");
        }
        server.logins(earlier + 2).await;
    }
}

#[tokio::test]
async fn set_env_reaches_the_command() {
    let server = sshd!("AcceptEnv COLOUR CARGO_*");
    for options in both(server.options(&[r#"SetEnv COLOUR="deep blue""#, "SendEnv=CARGO_PKG_NAME"])) {
        let connection = connect(&options).await.unwrap();
        let said = stdout(&connection, "echo \"$COLOUR,$CARGO_PKG_NAME,$CARGO_PKG_VERSION\"").await;
        assert_eq!(said, "deep blue,brine-transport,\n");
    }
}
