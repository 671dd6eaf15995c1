//! The real shim and runner, through a local shell.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use brine_thin::{Error, Launch, Link, Sudo, authorize_key, start};
use brine_transport::{Connection, Exit, LocalOptions, Secret};
use brine_wire::{JobKey, JobLabel, Purpose, StartArguments, ToMaster, frame};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};

fn usual_launch() -> Launch {
    use brine_thin_archive::{PACKED, RUNNER_SIZE, SHA256};
    Launch::new(brine_thin::Archive::new(PACKED, SHA256, RUNNER_SIZE).into())
}

/// A folder that serves as the home, holds the thin, and has `bin` first on its PATH.
struct Host {
    folder: TempDir,
    launch: Launch,
}

impl Host {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("brine").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::create_dir(folder.path().join("bin")).unwrap();
        Self { folder, launch: Launch { thin_dir: Some("thin".into()), ..usual_launch() } }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn shell(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn stand_in(&self, program: &str, script: &str) {
        fs::write(self.path("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
        self.shell(&format!("install script bin/{program}"));
    }

    fn connection(&self) -> Connection {
        let env = [
            ("PATH", format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap()).into()),
            ("HOME", self.path("").into()),
            ("BRINE_STATE_DIR", self.path("state").into()),
            // Keeps apart the tests that fall back to /var/tmp.
            ("LOGNAME", self.folder.path().file_name().unwrap().to_owned()),
        ];
        Connection::local(LocalOptions {
            env: env.map(|(name, value)| (name.into(), value)).into(),
            cwd: Some(self.path("")),
        })
    }

    async fn start(&self) -> Result<Link, Error> {
        let key = JobKey::new("1", "host").unwrap();
        let opening = StartArguments {
            job: JobLabel { key, function: "test.ping".into(), master_id: "master".into(), master_pid: 1 },
            purpose: Purpose::Start { lock: false, grains: false, parent: None, recorded: false },
            reconnect_timeout: Duration::from_secs(60),
            python: Default::default(),
        };
        let mut link = start(&self.connection(), &self.launch, &frame::encode(&opening).unwrap()).await?;
        link.reader.fill_buf().await.unwrap();
        Ok(link)
    }

    /// Says whether the thin had to be sent.
    async fn visit(&self) -> bool {
        finish(self.start().await.unwrap()).await
    }

    async fn failure(&self) -> String {
        let error = self.start().await.unwrap_err();
        format!("{}: {error}", error.stage())
    }
}

async fn finish(Link { mut reader, writer, process, deployed, .. }: Link) -> bool {
    drop(writer);
    let (mut packets, mut frames) = (Vec::new(), Vec::new());
    reader.read_to_end(&mut packets).await.unwrap();
    brine_wire::packet::Filter::default().feed(&packets, &mut frames);
    assert!(matches!(frame::read(&mut &frames[..]), Ok(ToMaster::Ready(_))));
    assert_eq!(process.exit().await, Exit::Code(0), "{}", process.stderr_tail());
    deployed
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[tokio::test]
async fn the_thin_is_sent_once_unless_asked_for_again() {
    for tty in [false, true] {
        let mut host = Host::new();
        (host.launch.tty, host.launch.thin_dir) = (tty, Some(r#"-it's a $(dir)! \ "*""#.into()));
        assert_eq!([host.visit().await, host.visit().await], [true, false]);
        assert!(host.path(r#"-it's a $(dir)! \ "*""#).is_dir());
        host.launch.regen = true;
        assert!(host.visit().await);
    }
}

#[tokio::test]
async fn a_damaged_thin_is_replaced() {
    let host = Host::new();
    host.visit().await;
    let injuries = [
        ": >brine-runner",
        "truncate -s -1 brine-runner",
        "rm brine-runner",
        "rm brine-runner; mkdir brine-runner",
        "chmod -x brine-runner",
        "chmod 777 brine-runner",
        "chmod 777 .",
        "printf '#!/no/such/shell\n' | dd of=brine-runner conv=notrunc",
        "rm -r \"$PWD\"; touch \"$PWD\"",
    ];
    for injury in injuries {
        host.shell(&format!("cd thin/.brine-*/*; {injury}"));
        assert_eq!([host.visit().await, host.visit().await], [true, false], "{injury}");
    }
}

#[tokio::test]
async fn first_contacts_may_race() {
    let host = Host::new();
    tokio::join!(host.visit(), host.visit(), host.visit(), host.visit());
    assert_eq!(host.shell("find thin -type f | wc -l"), "1");
}

#[tokio::test]
async fn a_wipe_spares_only_what_is_in_use() {
    let mut host = Host::new();
    let running = host.start().await.unwrap();
    host.shell("cd thin/.brine-*; mkdir superseded; touch superseded/brine-runner");
    host.launch.wipe = true;
    host.visit().await;
    assert_eq!(host.shell("find thin -type f | wc -l"), "1");
    finish(running).await;
    assert!(!host.visit().await);
    assert!(!host.path("thin").exists());
    assert!(host.visit().await);
    assert!(!host.path("thin").exists());
    host.shell("mkdir -m 1777 thin");
    host.visit().await;
    assert_eq!(host.shell("ls -A thin"), "");
}

#[tokio::test]
async fn an_unusable_folder_gives_way_to_the_next() {
    let obstacles =
        ["touch thin", "mkdir -pm 777 thin/.brine-${PWD##*/}", "mkdir thin; ln -s ../bin thin/.brine-${PWD##*/}"];
    for obstacle in obstacles {
        let mut host = Host::new();
        host.launch.wipe = true;
        host.shell(obstacle);
        let link = host.start().await.unwrap();
        assert_eq!(host.shell("ls /var/tmp/.brine-${PWD##*/}/*"), "brine-runner", "{obstacle}");
        assert_says(&link.warnings.concat(), &["the thin cannot go in", "/thin: "]);
        finish(link).await;
    }
}

#[tokio::test]
async fn an_archive_that_fails_its_hash_is_never_unpacked() {
    let host = Host::new();
    host.stand_in("sha256sum", "echo 00");
    host.stand_in("openssl", "echo 00");
    assert_says(
        &host.failure().await,
        &["deploy: no folder", "thin: the archive arrived damaged", "/tmp: the archive"],
    );
    assert_eq!(host.shell("ls -A thin"), "");
}

#[tokio::test]
async fn another_platform_is_named() {
    let host = Host::new();
    host.stand_in("uname", "echo FreeBSD amd64");
    assert_says(&host.failure().await, &["the host is FreeBSD amd64"]);
}

#[tokio::test]
async fn another_architecture_gets_the_runner_that_was_supplied() {
    for tty in [false, true] {
        let mut host = Host::new();
        (host.launch.tty, host.launch.supplied) = (tty, Some(host.path("supplied")));
        host.visit().await;
        host.shell("mv thin/.brine-*/*/brine-runner native");
        host.stand_in("uname", "echo called >>~/unames; echo Linux armv7l");
        let file = format!("supplied/{}/brine-runner-armv7l", host.launch.archive.version());
        assert_says(&host.failure().await, &["the host is Linux armv7l", &file]);

        host.shell(&format!("install -D /dev/null {file}"));
        assert_says(&host.failure().await, &[&file, "it is not a program"]);

        fs::write(host.path(&file), "#!/bin/sh\nexec ~/native \"$@\"\n").unwrap();
        assert!(host.visit().await);
        host.shell("rm unames");
        assert!(!host.visit().await);
        assert!(!host.path("unames").exists(), "a warm start asked for the architecture");
    }
}

#[tokio::test]
async fn sudo_gets_the_password_once() {
    for redirect in [">&2", ""] {
        let mut host = Host::new();
        let ask = format!("until printf %s \"$3\" {redirect}; read -r word || exit; [ \"$word\" = 'a b' ]; do :; done");
        host.stand_in("sudo", &format!("printf 'Be careful. '; {ask}; shift 4; exec \"$@\""));
        (host.launch.sudo, host.launch.password) = (Some(Sudo::Root), Some(Secret::new("a b")));
        assert!(host.visit().await);
        host.launch.password = Some(Secret::new("wrong"));
        assert_says(&host.failure().await, &["sudo: sudo refused the password"]);
    }
}

#[tokio::test]
async fn a_refusal_carries_the_status_and_last_words_but_not_the_shim() {
    let mut host = Host::new();
    host.launch.sudo = Some(Sudo::User("ops".into()));
    host.stand_in("sudo", "echo \"Sorry, $3 may not run $5 $6 $7\" >&2; exit 3");
    assert_says(&host.failure().await, &["exit status 3; the host said: Sorry, ops may not run /bin/sh -c ...)"]);

    host.stand_in("sudo", "printf 'Continue? '; read -r answer");
    host.launch.timeout = Duration::from_secs(1);
    assert_says(&host.failure().await, &["timed out", "Continue?"]);
}

#[tokio::test]
async fn a_root_with_nothing_but_busybox_will_do() {
    let usable = Command::new("unshare").args(["-r", "busybox", "true"]).status().is_ok_and(|status| status.success());
    if !usable {
        assert!(std::env::var_os("CI").is_none(), "CI needs busybox and user namespaces");
        return eprintln!("skipped: this needs busybox and user namespaces");
    }
    for tty in [false, true] {
        let mut host = Host::new();
        host.shell(
            "mkdir -p root/bin root/dev; touch root/dev/null; cp $(command -v busybox) root/bin
             for applet in $(busybox --list | grep -vx busybox); do ln -s busybox root/bin/$applet; done",
        );
        host.stand_in("sudo", "shift 2; exec unshare -r --root=root --wd=/ /bin/env PATH=/bin \"$@\"");
        host.launch = Launch { sudo: Some(Sudo::Root), tty, ..usual_launch() };
        assert_eq!([host.visit().await, host.visit().await], [true, false]);
    }
}

#[tokio::test]
async fn a_key_is_authorized_once() {
    let host = Host::new();
    host.shell("mkdir .ssh; printf '# ssh-ed25519 AAAA old' >.ssh/authorized_keys");
    for _ in 0..2 {
        authorize_key(&host.connection(), "ssh-ed25519 AAAA it's me", std::time::Duration::from_secs(60))
            .await
            .unwrap();
    }
    assert_eq!(host.shell("cat .ssh/authorized_keys"), "# ssh-ed25519 AAAA old\nssh-ed25519 AAAA it's me");
}
