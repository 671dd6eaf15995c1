//! Real handshakes with certificates that `openssl` makes. Where it can judge a chain, it has to agree.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, io};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::sign::CertifiedKey;
use rustls::{ClientConnection, Connection, ServerConnection};

use super::*;

/// `make NAME CN ISSUER EXTENSIONS` writes NAME.key, NAME.crt, and NAME.pem with the chain above it.
const RECIPE: &str = r#"
set -e
make() {
  openssl req -new -nodes -newkey ${KEY:-ec -pkeyopt ec_paramgen_curve:P-256} -subj "/CN=$2" -keyout $1.key -out $1.csr
  printf "$4" >$1.ext
  if [ $3 = $1 ]; then signer="-signkey $1.key"; else signer="-CA $3.crt -CAkey $3.key -CAcreateserial"; fi
  openssl x509 -req -in $1.csr $signer -days ${DAYS:-9} ${4:+-extfile $1.ext} $HASH -out $1.crt
  cp $1.crt $1.pem; [ $3 = $1 ] || cat $3.pem >>$1.pem
}
CA='basicConstraints=critical,CA:TRUE'
make root root root "$CA"
make twin root twin "$CA"
make plain db.test root
KEY=rsa:2048 make self db.test self "$CA"
KEY=ed25519 make bare db.test bare
make under-bare db.test bare
make forged db.test twin; cp forged.crt forged.pem
make middle middle root "$CA,pathlen:0"
make deep db.test middle 'subjectAltName=DNS:db.test,DNS:*.web.test,DNS:*.test,IP:192.0.2.1'
make lower lower middle "$CA"
make too-deep db.test lower
make other other.test root 'basicConstraints=CA:FALSE\nsubjectAltName=DNS:other.test'
make under-leaf db.test other
make under-plain db.test plain
make no-signing no-signing root "$CA\nkeyUsage=digitalSignature"
make under-no-signing db.test no-signing
DAYS=-1 make expired db.test root
DAYS=-1 make old old root "$CA"
make under-old db.test old
make client db.test root 'extendedKeyUsage=clientAuth'
make odd db.test root '1.2.3.4=critical,DER:05:00'
HASH=-sha1 make weak db.test root
make fenced fenced root "$CA\nnameConstraints=critical,permitted;DNS:in.test,excluded;DNS:no.in.test"
make inside x fenced 'subjectAltName=DNS:*.in.test'
make outside db.test fenced
make numeric 192.0.2.1 root 'subjectAltName=DNS:db.test'
make overruled db.test root 'subjectAltName=DNS:other.test'
printf '[ca]\ndefault_ca=it\n[it]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=1\n' >ca.cnf; : >index
for name in twin root; do
  openssl ca -config ca.cnf -cert $name.crt -keyfile $name.key -gencrl -out $name.crl
  [ $name = root ] || openssl ca -config ca.cnf -cert root.crt -keyfile root.key -revoke plain.crt
done
"#;

/// The files are kept in memory, since nothing would remove a folder that a static holds.
static FILES: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let made = Command::new("sh").args(["-c", RECIPE]).current_dir(&folder).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    let files = fs::read_dir(&folder).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name().into(), fs::read(file.path()).unwrap())).collect()
});

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        FILES.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
        Self(folder)
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.0.path().join(format!("{name}.{extension}"))
    }

    fn chain(&self, name: &str) -> Vec<CertificateDer<'static>> {
        trust::read(&self.file(name, "pem"), "certificate").unwrap()
    }

    fn identity(&self, name: &str) -> Identity {
        Identity::load(&self.file(name, "pem"), None, &self.file(name, "key")).unwrap()
    }

    fn trust(&self, name: &str) -> Trust {
        let authorities = Authorities::At(self.file(name, "crt"));
        Trust { authorities, name_rule: Some(NameRule::Curl), revocation_lists: Vec::new() }
    }

    fn openssl_accepts(&self, server: &str, trusted: &str, host: &str) -> bool {
        let mut command = Command::new("openssl");
        command.args("verify -no-CApath -no-CAstore -partial_chain -auth_level 2 -purpose sslserver".split(' '));
        command.args(["-verify_hostname", host, "-CAfile"]).arg(self.file(trusted, "crt"));
        command.arg("-untrusted").arg(self.file(server, "pem")).arg(self.file(server, "crt"));
        command.output().unwrap().status.success()
    }
}

/// Returns what the client says in TLS 1.2 and 1.3, which is nothing if it connects.
fn handshake(server: &Identity, trust: Option<Trust>, host: &str) -> String {
    let [old, new] = [&rustls::version::TLS12, &rustls::version::TLS13].map(|version| {
        let config = Arc::new(client_config(trust.clone(), None, &[version]).unwrap());
        let mut client = Connection::from(ClientConnection::new(config, host.to_owned().try_into().unwrap()).unwrap());
        let mut server = ServerConnection::new(Arc::new(server.clone().server_config().unwrap())).unwrap().into();
        let pass = |from: &mut Connection, to: &mut Connection| {
            let mut bytes = Vec::new();
            while from.wants_write() {
                from.write_tls(&mut bytes).unwrap();
            }
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                to.read_tls(&mut rest).unwrap();
                to.process_new_packets()?;
            }
            Ok::<_, rustls::Error>(())
        };
        while client.is_handshaking() {
            pass(&mut client, &mut server).unwrap();
            if let Err(error) = pass(&mut server, &mut client) {
                return explain(&io::Error::other(error)).unwrap().to_string();
            }
        }
        String::new()
    });
    assert_eq!(old, new);
    new
}

#[test]
fn chains_are_judged_as_openssl_judges_them() {
    let folder = Folder::new();
    for (server, trusted, host, complaint) in [
        ("plain", "root", "db.test", ""),
        ("plain", "root", "DB.test", ""),
        ("plain", "plain", "db.test", ""),
        ("self", "self", "db.test", ""),
        ("bare", "bare", "db.test", ""),
        ("deep", "root", "db.test", ""),
        ("deep", "middle", "a.web.test", ""),
        ("inside", "root", "a.in.test", ""),
        ("self", "root", "db.test", "the certificate of 'db.test' is not trusted: it is signed by itself"),
        ("deep", "self", "db.test", "the certificate of 'root' is not trusted"),
        ("bare", "self", "db.test", "its signature does not match"),
        ("forged", "root", "db.test", "its signature does not match the key of 'root'"),
        ("expired", "root", "db.test", "the certificate of 'db.test' expired at 20"),
        ("expired", "expired", "db.test", "expired at"),
        ("under-old", "root", "db.test", "the certificate of 'old' expired"),
        ("under-old", "old", "db.test", "the certificate of 'old' expired"),
        ("plain", "root", "web.test", "the server's certificate is for 'db.test', and not for 'web.test'"),
        ("self", "self", "web.test", "and not for 'web.test'"),
        ("overruled", "root", "db.test", "is for 'other.test', and not"),
        ("deep", "root", "a.b.web.test", "and not for"),
        ("deep", "root", "web.test", "and not for"),
        ("under-leaf", "root", "db.test", "signed by 'other.test', which is no certificate authority"),
        ("under-leaf", "other", "db.test", "which is no certificate authority"),
        ("under-plain", "root", "db.test", "which is no certificate authority"),
        ("under-plain", "plain", "db.test", "which is no certificate authority"),
        ("under-no-signing", "root", "db.test", "which is no certificate authority"),
        ("too-deep", "root", "db.test", "allows fewer authorities below it"),
        ("client", "root", "db.test", "is not meant for a server"),
        ("odd", "root", "db.test", "the critical extension 1.2.3.4"),
        ("weak", "root", "db.test", "too weak"),
        ("outside", "root", "db.test", "may not vouch for"),
    ] {
        let said = handshake(&folder.identity(server), Some(folder.trust(trusted)), host);
        let case = format!("{server} under {trusted} as {host}");
        assert!(said.contains(complaint) && said.is_empty() == complaint.is_empty(), "{case}: {said}");
        assert_eq!(folder.openssl_accepts(server, trusted, host), said.is_empty(), "{case}");
    }
    assert_eq!(handshake(&folder.identity("under-bare"), Some(folder.trust("bare")), "db.test"), "");
    assert!(handshake(&folder.identity("inside"), Some(folder.trust("root")), "no.in.test").contains("may not vouch"));
}

#[test]
fn addresses_match_by_the_rule_of_each_program() {
    let folder = Folder::new();
    for (server, host, name_rule, is_accepted) in [
        ("deep", "192.0.2.1", Some(NameRule::Curl), true),
        ("deep", "192.0.2.2", Some(NameRule::Libpq), false),
        ("numeric", "192.0.2.1", Some(NameRule::Curl), false),
        ("numeric", "192.0.2.1", Some(NameRule::Libpq), true),
        ("overruled", "db.test", Some(NameRule::Libpq), false),
        ("overruled", "db.test", None, true),
    ] {
        let said = handshake(&folder.identity(server), Some(Trust { name_rule, ..folder.trust("root") }), host);
        assert_eq!(said.is_empty(), is_accepted, "{server} as {host}: {said}");
    }
}

#[test]
fn a_server_needs_its_certificate_s_key_even_if_any_certificate_will_do() {
    let folder = Folder::new();
    assert_eq!(handshake(&folder.identity("expired"), None, "web.test"), "");
    let key = PrivateKeyDer::from_pem_file(folder.file("other", "key")).unwrap();
    let key = provider().key_provider.load_private_key(key).unwrap();
    let copied = Identity(Arc::new(CertifiedKey::new(folder.chain("plain"), key).into()));
    for trust in [None, Some(folder.trust("root"))] {
        assert!(handshake(&copied, trust, "db.test").starts_with("the server did not prove"));
    }
    let error = Identity::load(&folder.file("plain", "crt"), None, &folder.file("other", "key")).unwrap_err();
    assert!(error.to_string().ends_with("the key belongs to another certificate"));
}

#[test]
fn revocation_lists_and_the_clock_count() {
    let (folder, now) = (Folder::new(), UnixTime::now().as_secs());
    for (server, host, list, time, complaint) in [
        ("other", "other.test", "root", now, ""),
        ("plain", "db.test", "root", now, "has been revoked"),
        ("plain", "db.test", "twin", now, "no current and complete revocation list from 'root'"),
        ("deep", "db.test", "root", now, "revocation list from 'middle'"),
        ("other", "other.test", "root", now + 2 * 86_400, "no current"),
        ("other", "other.test", "root", now - 86_400, "is not valid before"),
    ] {
        let trust = Trust { revocation_lists: vec![folder.file(list, "crl")], ..folder.trust("root") };
        let verdict = trust.verify(&folder.chain(server), host, UnixTime::since_unix_epoch(Duration::from_secs(time)));
        let said = verdict.err().map(|error| error.to_string()).unwrap_or_default();
        assert!(said.contains(complaint) && said.is_empty() == complaint.is_empty(), "{server}: {said}");
    }
}

#[test]
fn no_damaged_certificate_is_accepted_or_causes_a_panic() {
    let folder = Folder::new();
    let (trust, chain) = (folder.trust("middle"), folder.chain("deep"));
    let accepts = |bytes: &[u8]| trust.verify(&[bytes.into()], "db.test", UnixTime::now()).is_ok();
    assert!(accepts(&chain[0]));
    for position in 0..chain[0].len() {
        let mut damaged = chain[0].to_vec();
        damaged[position] ^= 1 << (position % 8);
        assert!(!accepts(&damaged) && !accepts(&damaged[..position]), "at {position}");
    }
}

#[test]
fn the_machine_s_authorities_can_be_read() {
    let bundle: Vec<CertificateDer> = trust::read("/etc/ssl/certs/ca-certificates.crt".as_ref(), "it").unwrap();
    for encoded in &bundle {
        let certificate = certificate::Certificate::parse(encoded).unwrap();
        assert!(certificate.unknown_critical_extension.is_none(), "{certificate}");
    }
}
