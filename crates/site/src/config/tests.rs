use std::fs;

use brine_functions::Place;

use super::*;

fn load(files: &[(&str, &str)]) -> Result<Config, Fault> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("master.d")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut overrides = Settings::default();
    overrides.set("config_dir", folder.path().to_str(), Place::named("-c"));
    Config::load_quietly(overrides)
}

fn fault(master: &str) -> String {
    load(&[("master", master)]).unwrap_err().to_string()
}

#[test]
fn a_quoted_boolean_means_what_it_says_for_templates_too() {
    let config = load(&[("master", "no_host_keys: 'false'\nfailhard: 'No'\ntest: 'True'\nssh_keepalive: 0")]).unwrap();
    let Keys { no_host_keys, failhard, test, ssh_keepalive, state_verbose, .. } = config.keys;
    assert_eq!([no_host_keys, failhard, test, ssh_keepalive, state_verbose], [false, false, true, false, true]);
    assert_eq!(config.settings.values().get("failhard"), Some(&false.into()));
}

#[test]
fn a_wrong_value_is_refused_at_its_line() {
    for (line, problem) in [
        ("no_host_keys: flase", "no_host_keys: expected True or False"),
        ("ssh_port: 70000", "ssh_port: 70000 is out of range"),
        ("ssh_timeout: -1", "ssh_timeout: -1 is not a number of seconds"),
        ("ssh_max_procs: 0", "ssh_max_procs: must be at least 1"),
        ("runtime: python", "runtime: expected auto"),
        ("nodegroups: web", "nodegroups: expected a mapping, found a string"),
        ("ssh_options: [{a: b}]", "ssh_options: expected text, found a mapping"),
    ] {
        let fault = fault(&format!("id: m\n{line}"));
        assert!(fault.contains(&format!("master:2: {problem}")), "{fault}");
    }
}

#[test]
fn a_slip_is_refused_without_showing_its_value() {
    let shown = fault("id: m\nssh_paswd: hunter2");
    assert!(shown.ends_with("master:2: ssh_paswd: there is no such key; did you mean 'ssh_passwd'?"), "{shown}");
    assert!(fault("master_top: {a: b}").contains("'master_tops'"));
    assert!(fault("ssh_minion_opts: {Test: true}").contains("there is no option 'Test'; did you mean 'test'?"));
}

#[test]
fn salts_keys_and_profiles_pass_and_other_names_warn() {
    let master = "worker_threads: 3\nuser: salt\nmysql.host: db\nmy_vault: {driver: env}\nfavourite: 3";
    let warnings: Vec<_> = load(&[("master", master)]).unwrap().warnings.iter().map(Fault::headline).collect();
    assert!(matches!(&warnings[..], [only] if only.contains("master:5: favourite: neither")), "{warnings:?}");
}

#[test]
fn lists_join_among_included_files_and_replace_the_masters() {
    let config = load(&[
        ("master", "ssh_options: [A=1]"),
        ("master.d/1.conf", "ssh_options: [B=1]\nfile_roots: {base: [/a]}"),
        ("master.d/2.conf", "ssh_options: [B=1, C=1]\nfile_roots: {base: [/b]}"),
    ]);
    let config = config.unwrap();
    assert_eq!(config.keys.ssh_options, ["B=1", "C=1"]);
    assert_eq!(config.file_roots, [("base".into(), vec!["/a".into(), "/b".into()])]);
}
