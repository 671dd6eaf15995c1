use std::fs;
use std::net::TcpListener;

use brine_roster::{Key, Target};

use crate::{Site, examples, glob, login};

#[test]
fn dir_reads_only_the_targeted_files() {
    let example = Site::new("{roster: dir, roster_dir: EXAMPLES/dir, roster_domain: example.org}");
    assert_eq!(example.logins(), ["db1=db1.example.org:2222", "web1=deploy@192.0.2.11"]);

    let site =
        Site::new("roster: dir").with("roster.d/good", "").with("roster.d/good~", "[").with("roster.d/bad", "\n[");
    assert_eq!(site.ids(glob("g*")), ["good"]);
    assert!(site.error().starts_with("roster.d/bad:"));
}

#[test]
fn sshconfig_takes_the_first_value_as_openssh_does() {
    let example = Site::new("{roster: sshconfig, ssh_config_file: EXAMPLES/sshconfig}");
    assert_eq!(example.logins(), ["db1=admin@db1.example.org:2222", "web1=deploy@192.0.2.11"]);
    assert_eq!(example.hosts()[1].key, Some(Key::File("/etc/salt/keys/deploy".into())));

    let site = Site::new("{roster: sshconfig, ssh_config_file: '@/config'}")
        .with("config", "Include d/*.conf\nhost a b\nuser=\"me\" # x\nMatch user x\n Port 9\nHost * !a\n Port = 2\n")
        .with("d/c.conf", "Host c\n\tPort 3");
    assert_eq!(site.logins(), ["a=me@a", "b=me@b:2", "c=c:3"]);
    let site = site.with("d/c.conf", "Host c\n\tPort x");
    assert!(site.error().starts_with("d/c.conf:2: port of 'c'"));
    assert_eq!(site.with("config", "Include config").error(), "config:1: the files include each other");
}

#[test]
fn sshknownhosts_lists_plain_names() {
    let example = Site::new("{roster: sshknownhosts, ssh_known_hosts_file: EXAMPLES/sshknownhosts}");
    assert_eq!(example.logins(), ["[db1.example.org]:2222=db1.example.org:2222", "web1.example.org=web1.example.org"]);

    let site = Site::new("{roster: sshknownhosts, ssh_known_hosts_file: '@/known'}")
        .with("known", "a,b,*.c type key\na other key\n|1|x|y type key\n@revoked d type key\ncut\n");
    assert_eq!(site.logins(), ["a=a", "b=b"]);
    let warnings = site.warnings(Target::all());
    assert!(warnings[0].starts_with("known:5: the line is skipped") && warnings[1].contains("1 hashed"));
}

#[test]
fn exec_reads_what_a_program_prints() {
    let example = Site::new("{roster: exec, roster_file: EXAMPLES/exec}");
    assert_eq!(example.logins(), ["web1=deploy@192.0.2.11", "web2=192.0.2.12"]);

    let error = |config, script| Site::new(config).with_program(script).error();
    assert_eq!(error("roster: exec", "echo {}; exit 3"), "roster: the roster program failed: exit status: 3");
    assert!(error("roster: exec", "echo; echo oops").starts_with("the output of roster:2: not JSON"));
    assert!(error("{roster: exec, roster_timeout: 0.05}", "exec sleep 600").contains("did not end within"));
}

#[test]
fn scan_finds_the_addresses_that_listen() {
    let listener = TcpListener::bind("127.83.41.2:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let config = fs::read_to_string(examples().join("scan")).unwrap().replace("22,2222", &port.to_string());
    let site = Site::new(&config);
    let found: Vec<_> = site.resolve(&glob("127.83.41.0/30")).unwrap().hosts.iter().map(login).collect();
    assert_eq!(found, [format!("127.83.41.2=deploy@127.83.41.2:{port}")]);
    assert!(site.resolve(&glob("127.83.41.1")).unwrap_err().contains("no host matches in a scan"));
    assert!(site.resolve(&glob("127.0.0.0/8")).unwrap_err().contains("65536 addresses at most"));
    assert!(site.error().contains("a scan needs an address or a network"));
}

#[test]
fn the_later_of_two_back_ends_wins() {
    let site = Site::new("roster: flat,dir").with("roster", "{a: x, b: x}").with("roster.d/b", "host: y");
    assert_eq!(site.logins(), ["a=x", "b=y"]);
}
