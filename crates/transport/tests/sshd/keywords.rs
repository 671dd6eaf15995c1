//! Walks every keyword of ssh_config(5).

use std::fs;
use std::process::Command;

use brine_transport::SshOptions;

use crate::server::{Sshd, assert_says, both, connect, free_port, refusal, sshd, stdout};

/// The built-in client acts on these.
const HONOURED: &str = "
    AddressFamily inet; CASignatureAlgorithms ssh-ed25519; CertificateFile HERE/absent-cert.pub; Ciphers +aes128-cbc
    ClearAllForwardings no; ConnectionAttempts 2; ConnectTimeout 50; ExitOnForwardFailure no; ForwardAgent no
    GlobalKnownHostsFile /dev/null; GSSAPIAuthentication yes; GSSAPIDelegateCredentials no; HashKnownHosts yes
    HostKeyAlgorithms +ssh-rsa; HostKeyAlias nickname; Hostname 127.0.0.1; IdentitiesOnly yes; IdentityAgent none
    IdentityFile HERE/id; KbdInteractiveAuthentication no; KexAlgorithms curve25519-sha256; MACs ^hmac-sha1
    PasswordAuthentication no; Port PORT; PreferredAuthentications gssapi-with-mic,publickey; ProxyCommand none
    ProxyJump none; PubkeyAcceptedAlgorithms -ssh-rsa; PubkeyAuthentication yes; RekeyLimit 1G 1h
    RemoteForward FREE 127.0.0.1:PORT; RequiredRSASize 3072; SendEnv LANG; ServerAliveCountMax 9
    ServerAliveInterval 30; SetEnv A=b; StrictHostKeyChecking yes; User LOGIN; UserKnownHostsFile HERE/known_hosts";

/// These change nothing about a job, although some would spoil it if `ssh` acted on them.
const NO_BEARING: &str = "
    AddKeysToAgent yes; BatchMode yes; CanonicalDomains example.com; CanonicalizeFallbackLocal yes
    CanonicalizeMaxDots 2; CanonicalizePermittedCNAMEs none; Compression yes; ControlMaster auto
    ControlPath HERE/shared; ControlPersist 10m; EnableEscapeCommandline yes; EnableSSHKeysign yes; EscapeChar e
    FingerprintHash md5; ForkAfterAuthentication yes; ForwardX11 yes; ForwardX11Timeout 5m; ForwardX11Trusted yes
    GatewayPorts no; GSSAPIClientIdentity ann; GSSAPIRenewalForcesRekey yes; GSSAPIServerIdentity web
    GSSAPITrustDns no; GSSAPIKexAlgorithms gss-curve25519-sha256-; HostbasedAcceptedAlgorithms ssh-ed25519
    IgnoreUnknown Later*; IPQoS none; LocalCommand true; LogLevel QUIET; LogVerbose none; NumberOfPasswordPrompts 5
    PermitRemoteOpen none; RemoteCommand false; RequestTTY force; SecurityKeyProvider internal; SessionType none
    StdinNull yes; StreamLocalBindMask 0177; StreamLocalBindUnlink yes; SyslogFacility USER; TCPKeepAlive yes
    TunnelDevice any; UpdateHostKeys no; VisualHostKey yes; XAuthLocation /bin/false";

/// The system's `ssh` is run for each of these.
const HANDED_OVER: &str = "
    BindAddress 127.0.0.1; BindInterface lo; CheckHostIP yes; GSSAPIKeyExchange yes; HostbasedAuthentication yes
    KbdInteractiveDevices pam; KnownHostsCommand /bin/true; NoHostAuthenticationForLocalhost yes
    PKCS11Provider HERE/absent.so; ProxyUseFdpass yes; RevokedHostKeys HERE/id.pub; VerifyHostKeyDNS ask";

/// It is run for these only if they are given for the job. In ssh_config they are for interactive logins, or `ssh -G`
/// acts on them.
const HANDED_OVER_IF_GIVEN: &str = "
    CanonicalizeHostname yes; DynamicForward FREE; LocalForward FREE 127.0.0.1:PORT; PermitLocalCommand yes
    Tunnel no";

const STRUCTURE: &str = "Host 127.*; Match all; Include HERE/absent";

/// A later OpenSSH has these.
const NEWER: &str = "
    ChannelTimeout session=1s; ObscureKeystrokeTiming no; Tag web; VersionAddendum none; WarnWeakCrypto no";

fn lines(server: &Sshd, table: &str) -> Vec<String> {
    let fill = |line: &str| {
        let line = line.replace("HERE/", &server.path("").to_string_lossy()).replace("LOGIN", &server.user);
        line.replace("PORT", &server.port.to_string()).replace("FREE", &free_port().to_string())
    };
    table.split([';', '\n']).map(str::trim).filter(|line| !line.is_empty()).map(fill).collect()
}

fn as_options(server: &Sshd, lines: &[String]) -> SshOptions {
    server.options(&lines.iter().map(String::as_str).collect::<Vec<_>>())
}

fn as_config(server: &Sshd, lines: &[String]) -> SshOptions {
    fs::write(server.path("config"), lines.join("\n")).unwrap();
    let mut options = server.options(&[]);
    options.config_files = vec![server.path("config")];
    options
}

/// Runs a command, and tells whether the system's `ssh` carried it.
async fn uses_system_ssh(options: &SshOptions) -> bool {
    let connection = connect(options).await.unwrap();
    assert_eq!(stdout(&connection, "test -t 0 || echo in").await, "in\n");
    connection.uses_system_ssh()
}

#[test]
fn the_tables_hold_every_keyword_that_the_system_s_ssh_has() {
    let printed = |script| String::from_utf8(Command::new("sh").args(["-c", script]).output().unwrap().stdout).unwrap();
    // Not every machine has manual pages. `ssh -G` prints the keywords that have a default.
    let manual = printed(r"zcat /usr/share/man/man5/ssh_config.5.gz | sed -n 's/^\.It Cm \([A-Z][A-Za-z0-9]*\)$/\1/p'");
    let defaults = printed("ssh -G -T -F none host | cut -d ' ' -f 1");
    let tables = [HONOURED, NO_BEARING, HANDED_OVER, HANDED_OVER_IF_GIVEN, STRUCTURE, NEWER].join(";").to_lowercase();
    let listed: Vec<_> = tables.split([';', '\n']).filter_map(|line| line.split_whitespace().next()).collect();
    let is_listed = |keyword: &&str| listed.contains(&keyword.to_lowercase().as_str());
    let missing: Vec<_> = manual.lines().chain(defaults.lines()).filter(|keyword| !is_listed(keyword)).collect();
    assert!(defaults.lines().count() > 50 && missing.is_empty(), "{missing:?}");
}

#[tokio::test]
async fn those_honoured_or_without_bearing_work_with_either_client() {
    let server = sshd!();
    server.know(&format!("nickname {}", server.public("host")));
    let settings = [lines(&server, HONOURED), lines(&server, NO_BEARING)].concat();
    for options in [as_options(&server, &settings), as_config(&server, &settings)] {
        let [builtin, system] = both(options);
        assert_eq!((uses_system_ssh(&builtin).await, uses_system_ssh(&system).await), (false, true));
    }
    assert!(!uses_system_ssh(&as_options(&server, &[settings.clone(), lines(&server, NEWER)].concat())).await);
    // With blocks, the values come back as `ssh -G` spells them.
    let mut in_blocks = [lines(&server, STRUCTURE), settings, lines(&server, HANDED_OVER_IF_GIVEN)].concat();
    in_blocks.retain(|line| !line.starts_with("RemoteCommand"));
    assert!(!uses_system_ssh(&as_config(&server, &in_blocks)).await);
}

#[tokio::test]
async fn the_rest_are_handed_to_the_system_s_ssh() {
    let server = sshd!("KexAlgorithms curve25519-sha256");
    // For an address in place of a name, `ssh` asks no DNS server.
    for line in lines(&server, HANDED_OVER) {
        eprintln!("{line}");
        assert!(uses_system_ssh(&as_options(&server, std::slice::from_ref(&line))).await);
        assert!(uses_system_ssh(&as_config(&server, &[line])).await);
    }
    for line in lines(&server, HANDED_OVER_IF_GIVEN) {
        let is_on = !line.ends_with(" no");
        assert_eq!(uses_system_ssh(&as_options(&server, &[line])).await, is_on);
    }
}

#[tokio::test]
async fn what_is_handed_over_takes_effect() {
    let server = sshd!();
    let bound = connect(&server.options(&["BindAddress=127.0.0.7"])).await.unwrap();
    assert!(stdout(&bound, "printenv SSH_CLIENT").await.starts_with("127.0.0.7 "));
    let revoked = as_config(&server, &lines(&server, "RevokedHostKeys HERE/host.pub"));
    assert_says(&refusal(&revoked).await, &["host key: ", "revoked by file"]);
    server.shell("mv known_hosts elsewhere");
    assert!(uses_system_ssh(&as_options(&server, &lines(&server, "KnownHostsCommand /bin/cat HERE/elsewhere"))).await);
}

#[tokio::test]
async fn a_keyword_that_nobody_knows_is_refused_by_name_unless_it_is_to_be_ignored() {
    let server = sshd!();
    assert_says(&refusal(&server.options(&["Prot=22"])).await, &["Bad configuration option: prot"]);
    assert!(!uses_system_ssh(&as_config(&server, &lines(&server, "IgnoreUnknown Later*; LaterOn yes"))).await);
}

#[tokio::test]
async fn paths_take_the_tokens_and_variables_that_openssh_takes() {
    let server = sshd!();
    let name = "%C-%i-%L-%l-%u-%r-%h-%n-%k-%p-%%";
    // OpenSSH says what the name comes to.
    let path = server.shell(&format!(
        "ssh -GTF none -p {} -o UserKnownHostsFile=$PWD/{name} 127.0.0.1 | sed -n 's/^userknownhostsfile //p'",
        server.port
    ));
    fs::rename(server.path("id"), path).unwrap();
    for start in ["${CARGO_MANIFEST_DIR}".to_owned(), format!("~{}", server.user), "%d".to_owned()] {
        let option = format!("IdentityFile={start}{}{}{name}", "/..".repeat(20), server.path("").display());
        assert!(!uses_system_ssh(&server.options(&[&option])).await);
    }
}
