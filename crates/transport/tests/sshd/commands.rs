use brine_transport::{Channel, Connection, Error, Exit, LocalOptions, Output, Terminal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::server::{connect, sshd, stdout};

#[tokio::test]
async fn ssh_and_the_local_shell_behave_alike() {
    let server = sshd!();
    for connection in [connect(&server.options(&[])).await.unwrap(), Connection::local(LocalOptions::default())] {
        let late_status =
            connection.run(r"printf '\377'; echo no >&2; exec >&- 2>&-; sleep 0.1; exit 7", Terminal::None);
        let expected = Output { stdout: vec![0xff], stderr: b"no\n".to_vec(), exit: Exit::Code(7) };
        assert_eq!(late_status.await.unwrap(), expected);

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
    let connection = connect(&server.options(&[])).await.unwrap();
    assert_eq!(connection.run("test -t 0 && echo tty", Terminal::Raw).await.unwrap().stdout, b"tty\n");
}

#[tokio::test]
async fn a_cut_connection_is_not_an_exit() {
    let server = sshd!();
    let connection = connect(&server.options(&[])).await.unwrap();
    assert!(matches!(connection.run("kill -9 $PPID", Terminal::None).await, Err(Error::Lost)));
}

#[tokio::test]
async fn keepalive_notices_a_host_gone_silent() {
    let server = sshd!();
    let connection = connect(&server.options(&["ServerAliveInterval=1", "ServerAliveCountMax=1"])).await.unwrap();
    let outcome = connection.run("echo $PPID >~/session; kill -STOP $PPID", Terminal::None).await;
    server.shell("kill -9 $(cat session)");
    assert!(matches!(outcome, Err(Error::Lost)));
}

#[tokio::test]
async fn set_env_reaches_the_command() {
    let server = sshd!("AcceptEnv COLOUR");
    let connection = connect(&server.options(&[r#"SetEnv COLOUR="deep blue""#])).await.unwrap();
    assert_eq!(stdout(&connection, "echo \"$COLOUR\"").await, "deep blue\n");
}
