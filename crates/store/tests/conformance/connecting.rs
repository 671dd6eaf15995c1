//! URLs, passwords, TLS and the schema's version.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use brine_store::postgres::Address;

use crate::other::Other;
use crate::samples::{begin, end, jid};
use crate::site::{SERVER, Site};

/// What is wrong, which never shows the password.
fn complaint(url: &str) -> String {
    let error = Site::at(Some(url.into())).store().journal.jobs().unwrap_err().to_string();
    assert!(!error.contains("word@") && !error.contains("sesame"), "{error}");
    error
}

#[test]
fn a_malformed_url_is_explained_without_its_password() {
    for (url, explanation) in [
        ("mysql://me:sesame@127.0.0.1/db", "expected a URL such as"),
        ("host=127.0.0.1 password=sesame", "expected a URL such as"),
        ("postgres://me:12/sesame@127.0.0.1/db", "%2F"),
        ("postgres://me:12?sesame@127.0.0.1/db", "%3F"),
        ("postgres://me:12#sesame@127.0.0.1/db", "%23"),
        ("postgres://me:sesame@127.0.0.1:port/db", "invalid port"),
        ("postgres://me:sesame@/db", "?user=USER"),
        ("postgres://me:sesame/db", "invalid port"),
        ("postgres://me:sesame@127.0.0.1/db?sslmode=always", "always"),
        ("postgres://127.0.0.1/db?password=open&sesame", "parameter 2 of the URL is none of"),
    ] {
        let error = url.parse::<Address>().err().unwrap();
        assert!(error.contains(explanation) && !error.contains("sesame"), "{url}: {error}");
    }
    for url in ["postgres://me:open@sesame@127.0.0.1:1/db", "postgresql://me@127.0.0.1:1/db?password=sesame"] {
        assert_eq!(url.parse::<Address>().unwrap().to_string(), "postgres://me@127.0.0.1:1/db");
    }
}

#[test]
fn a_wrong_password_or_database_is_named_and_not_waited_for() {
    let url = SERVER.database().unwrap();
    let shown = url.replace(":pass%2Fword", "");
    let expected = format!("cannot use the store {shown}: password authentication failed for user \"brine\"");
    assert_eq!(complaint(&url.replace("pass%2Fword", "sesame")), expected);
    assert!(complaint(&format!("{url}x")).ends_with("x\" does not exist"));
}

#[test]
fn tls_is_used_and_can_be_verified() {
    let url = SERVER.database().unwrap();
    let trusting = format!("sslmode=verify-full&sslrootcert={}", SERVER.folder.join("server.crt").display());
    let encrypted = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name =";
    for (name, query, is_encrypted) in [("a", "", "t"), ("b", &trusting, "t"), ("c", "sslmode=disable", "f")] {
        let site = Site::at(Some(format!("{url}?application_name=tls-{name}&{query}")));
        let store = site.store();
        end(begin(&store, name));
        assert_eq!(SERVER.sql(&url, &format!("{encrypted} 'tls-{name}'")).unwrap(), is_encrypted);
    }
    let by_another_name = format!("{url}?hostaddr=127.0.0.1&{trusting}").replace("@127.0.0.1", "@localhost");
    for url in [format!("{url}?sslmode=verify-full"), by_another_name] {
        let complaint = complaint(&url);
        assert!(complaint.starts_with("cannot use") && complaint.contains("certificate"), "{complaint}");
    }
}

#[test]
fn the_usual_variables_and_the_password_file_complete_the_url() {
    for (variable, secret) in [("PGPASSWORD", None), ("PGPASSFILE", Some("127.0.0.1:*:*:brine:pass/word\n"))] {
        let (site, file) = (Site::shared(), tempfile::NamedTempFile::new().unwrap());
        fs::write(&file, secret.unwrap_or_default()).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        let variables = [
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &SERVER.port),
            ("PGUSER", "brine"),
            ("PGDATABASE", site.url().rsplit('/').next().unwrap()),
            (variable, if secret.is_some() { file.path().to_str().unwrap() } else { "pass/word" }),
        ];
        let _other = Other::with("job", &Site::at(Some("postgres://".into())), &variables);
        assert_eq!(site.store().journal.jobs().unwrap(), [jid("other")]);
    }
}

#[test]
fn a_newer_schema_is_refused_by_name() {
    let site = Site::shared();
    end(begin(&site.store(), "a"));
    assert_eq!(SERVER.sql(site.url(), "UPDATE brine.schema SET version = 99 RETURNING version").unwrap(), "99");
    let complaint = complaint(site.url());
    assert!(
        complaint.ends_with("its schema has version 99, which needs a newer brine; this one knows 2"),
        "{complaint}"
    );
}

#[test]
fn a_role_that_may_not_create_the_schema_can_be_given_one() {
    let url = SERVER.database().unwrap();
    SERVER.sql(&url, &format!("ALTER DATABASE {} OWNER TO postgres", url.rsplit('/').next().unwrap())).unwrap();
    assert!(complaint(&url).contains("permission denied for database"));
    SERVER.sql(&url, "CREATE SCHEMA brine AUTHORIZATION brine").unwrap();
    assert_eq!(Site::at(Some(url)).store().journal.jobs().unwrap(), []);
}
