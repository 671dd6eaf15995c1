use brine_roster::{Key, Password, Target, Transport};
use brine_value::{map, yaml};

use crate::{Site, glob};

fn inventory(text: &str) -> Site {
    Site::new("roster: ansible").with("roster", text)
}

#[test]
fn the_two_examples_agree() {
    let [ini, yaml] = ["ini", "yml"]
        .map(|form| Site::new(&format!("{{roster: ansible, roster_file: EXAMPLES/ansible/inventory.{form}}}")));
    assert_eq!(
        ini.logins(),
        ["db1=192.0.2.21:2222", "web1.example.org=deploy@web1.example.org", "web2.example.org=deploy@web2.example.org"]
    );
    assert_eq!(ini.hosts(), yaml.hosts());
    assert_eq!(ini.hosts()[0].key, Some(Key::File("/etc/salt/keys/deploy".into())));
    assert_eq!(ini.hosts()[0].minion_opts, Some(map! { "log_level" => "info" }));
    for site in [ini, yaml] {
        assert_eq!(site.ids(Target::Nodegroup("db".into())), ["db1"]);
        assert_eq!(site.ids(Target::Nodegroup("shop".into())).len(), 3);
    }
}

#[test]
fn variables_are_layered_as_in_ansible() {
    let site = inventory(
        "[z]\nh own=host\n[b]\nh\n[a]\nh\n[p]\nh\n[top:children]\na\n
         [all:vars]\nall=all\ntop=all\n[top:vars]\ntop=top\ndeep=top\n[a:vars]\ndeep=a\nown=a\nfiled=a\n
         [b:vars]\nname=b\ndeep=b\n[z:vars]\nname=z\nrank=z\n[p:vars]\nansible_group_priority=5\nrank=p",
    )
    .with("group_vars/all/main.yml", "filed: all\nown: all")
    .with("host_vars/h.yaml", "last: file");
    let wanted = map! {
        "all" => "all", "top" => "top", "deep" => "a", "name" => "z", "rank" => "p", "filed" => "all",
        "own" => "host", "last" => "file",
    };
    assert_eq!(site.hosts()[0].minion_opts, Some(wanted));
}

#[test]
fn names_have_ranges_and_ports() {
    let site = inventory("; note\nn[08:12:2]:22\n[g] # note\n[a:b]x\n::1\n[::2]:23\n");
    assert_eq!(site.logins(), ["::1=::1", "::2=::2:23", "ax=ax", "bx=bx", "n08=n08:22", "n10=n10:22", "n12=n12:22"]);
    assert_eq!(site.ids(Target::Nodegroup("ungrouped".into())), ["n08", "n10", "n12"]);
}

#[test]
fn passwords_stay_as_typed_and_out_of_the_options() {
    let forms = [
        "007 ansible_ssh_pass=0123 ansible_become_password=x n=1 s='a b'",
        "all:\n  hosts:\n    007: {ansible_password: 0123, ansible_become_password: x, n: 1, s: a b}",
    ];
    for form in forms {
        let host = inventory(form).hosts().remove(0);
        assert_eq!((host.id.as_str(), host.passwd), ("007", Some(Password::new("0123"))));
        assert_eq!(host.minion_opts, Some(map! { "n" => 1, "s" => "a b" }));
    }
}

#[test]
fn a_comment_ends_any_value_but_a_password() {
    let host = inventory("a\n[all:vars]\nansible_port=2 # ours\nansible_password=p #1").hosts().remove(0);
    assert_eq!((host.port, host.passwd), (Some(2), Some(Password::new("p #1"))));
}

#[test]
fn a_program_is_asked_for_its_list() {
    let site = Site::new("roster: ansible").with_program(
        r#"[ "$1" = --list ] && echo '{"web": ["a"], "_meta": {"hostvars": {"b": {"ansible_port": 2}}},
            "shop": {"hosts": ["b"], "children": ["web"], "vars": {"ansible_user": "u"}}}'"#,
    );
    assert_eq!(site.logins(), ["a=u@a", "b=u@b:2"]);
}

#[test]
fn a_bad_inventory_is_explained_with_its_line() {
    let cases = [
        ("[web\na", "roster:1: the heading lacks its ']'"),
        ("[web:var]", "roster:1: expected [group], [group:vars] or [group:children]"),
        ("[web]\na port", "roster:2: expected a variable as name=value"),
        ("a x='", "roster:1: a quote is not closed"),
        ("a[3:1]", "roster:1: '[3:1]' is not a range"),
        ("a[0:999][0:999]", "roster:1: 'a[0:999][0:999]' stands for more than"),
        ("[a:children]\na", "roster:2: the group 'a' is among its own children"),
        ("a\n[all:vars]\nansible_user={{ me }}", "roster:3: ansible_user of 'a': the inventory does not define 'me'"),
        (
            "a ansible_user='{{ me | lower }}'",
            "roster:1: ansible_user of 'a': of Ansible's templates, brine renders only",
        ),
        ("a ansible_user={{x}} x={{x}}{{x}}", "roster:1: ansible_user of 'a': it refers to itself"),
        ("a ansible_become=maybe", "roster:1: ansible_become of 'a': expected true or false"),
        ("a ansible_become=1 ansible_become_method=doas", "roster:1: ansible_become_method of 'a': brine becomes"),
        ("a ansible_become=1 ansible_become_flags=-i", "roster:1: ansible_become_flags of 'a': brine cannot give"),
        (
            "a ansible_connection=docker",
            "roster:1: ansible_connection of 'a': brine has ssh and local, and no 'docker'",
        ),
        ("a ansible_ssh_executable=./tunnel", "roster:1: ansible_ssh_executable of 'a': brine cannot log in"),
        ("a ansible_ssh_args='-W x:1'", "roster:1: ansible_ssh_args of 'a': brine cannot honour ssh's flag -W"),
        ("a ansible_ssh_args=-o", "roster:1: ansible_ssh_args of 'a': -o needs a value"),
        ("a ansible_ssh_args='-o ProxyCommand=nc x'", "roster:1: ansible_ssh_args of 'a': expected only flags"),
        ("web:\n  host:\n    a:", "roster:2: the group 'web' may have hosts, vars and children; found 'host'"),
        ("plugin: aws_ec2", "roster:1: brine cannot run Ansible's inventory plugins"),
    ];
    for (text, wanted) in cases {
        let error = inventory(text).error();
        assert!(error.starts_with(wanted), "{text:?} gave: {error}");
    }
}

#[test]
fn a_program_without_meta_is_asked_about_each_host() {
    let script = r#"[ "$1" = --list ] && echo '{"web": ["a", "b"]}' || echo "{\"ansible_user\": \"u$2\"}""#;
    assert_eq!(Site::new("roster: ansible").with_program(script).logins(), ["a=ua@a", "b=ub@b"]);
}

#[test]
fn a_folder_is_one_inventory() {
    let site = Site::new("{roster: ansible, roster_file: '@/site'}")
        .with("site/10-hosts.ini", "[web:hosts]\na ansible_port=1\n[empty]")
        .with("site/20-more/hosts.yml", "web: {hosts: {a: {ansible_port: 2}}}\ndb: {hosts: b}")
        .with("site/README.md", "Not a host")
        .with("site/hosts.orig", "stale")
        .with("site/group_vars/web/login/user.yml", "ansible_user: first\nansible_user: deploy")
        .with("site/group_vars/web/notes.txt", "{")
        .with("site/group_vars/web.yml", "ansible_user: hidden")
        .with("site/host_vars/b", "ansible_private_key_file: '{{ inventory_dir }}/{{inventory_hostname}}.key'");
    assert_eq!(site.logins(), ["a=deploy@a:2", "b=b"]);
    assert_eq!(site.hosts()[1].key, Some(Key::File(site.path("site/b.key"))));
}

#[test]
fn become_and_the_connection_are_honoured() {
    let hosts = inventory(
        "a ansible_become_user=app ansible_become_password=007 ansible_become_method=ansible.builtin.sudo
         b ansible_become=no ansible_become_method=su ansible_sudo_pass=x
         c ansible_connection=local ansible_user=ignored
         [all:vars]\nansible_become=yes\nansible_ssh_user=old\nansible_user=new",
    )
    .hosts();
    assert_eq!(hosts.iter().map(|host| host.sudo).collect::<Vec<_>>(), [Some(true), Some(false), Some(true)]);
    assert_eq!((hosts[0].sudo_user.as_deref(), hosts[0].user.as_deref()), (Some("app"), Some("old")));
    assert_eq!((&hosts[0].sudo_passwd, &hosts[0].passwd), (&Some(Password::new("007")), &None));
    assert_eq!((hosts[2].transport, &hosts[2].user), (Some(Transport::Local), &None));
    assert_eq!(inventory("a ansible_sudo_pass=x").hosts()[0].sudo, Some(true));
    assert_eq!(inventory("a").hosts()[0].sudo, None);
}

#[test]
fn arguments_for_ssh_become_options() {
    let site = inventory(
        r#"a ansible_port=2 ansible_host_key_checking=false ansible_ssh_extra_args="-4qJ{{ gate }} -p 3 -F ssh.cfg"
           [all:vars]
           gate=gate:22
           ansible_ssh_args=-C -oUser=me
           ansible_ssh_common_args='-o ProxyCommand="ssh -W %h:%p {{ gate }}"'"#,
    );
    let host = site.hosts().remove(0);
    let options = host.ssh_options.unwrap().join("; ");
    let expected = "Compression=yes; ProxyCommand=ssh -W %h:%p gate:22; AddressFamily=inet; ProxyJump=gate:22; \
                    StrictHostKeyChecking=no";
    assert_eq!((&*options, host.ssh_config_file), (expected, Some("ssh.cfg".into())));
    assert_eq!(site.logins(), ["a=me@a:2"]);

    for config in ["ssh_options: [A=usual]", "ssh_options: [A=no], roster_defaults: {ssh_options: [A=usual]}"] {
        let site = Site::new(&format!("{{roster: ansible, {config}}}")).with("roster", "a ansible_ssh_args=-oA=own");
        assert_eq!(site.hosts()[0].ssh_options, Some(vec!["A=own".into(), "A=usual".into()]));
    }
}

/// `ansible-vault` made these two with the password `sesame`. This one sets `vault_pw` and `ansible_user`.
const ENCRYPTED_FILE: &str = "$ANSIBLE_VAULT;1.1;AES256
62663366393966623964396361376462613333616464663432386332643862616535316166386235
6132623566666131356636326265643339386565653830350a366163306239366561616232336631
62356233346562343730373031663030656434663864316236613661623239663435643266633032
6436633433626632630a356439643732376462646437393066653639326134643031353261323933
35326461663338336338643538643839316232316262373231613866363133303661326665666262
3636376265303030376561623966626136616166383439393661
";
const ENCRYPTED_VALUE: &str = "!vault |
  $ANSIBLE_VAULT;1.2;AES256;prod
  35646330646262333266656239663137313462366639366333383636393861366231393233373537
  3865636563333766643833633239383534663265613563350a366232373837366531333361613233
  34363133396234333233316637356362363163623566353664353130383463396337343937373236
  6136623333353639610a333436363838616164303539646162646565613962396136373331353162
  3361
";

#[test]
fn vaults_are_opened_only_for_the_login() {
    let with_password = |config: &str, password: &str| {
        let unused = format!("form: [!unsafe '{{{{ .Time }}}}']\ntoken: {ENCRYPTED_VALUE}");
        Site::new(config)
            .with("password", password)
            .with("roster", "a ansible_password={{vault_pw}}\nb ansible_become_pass={{token}}\nc")
            .with("group_vars/all.yml", unused)
            .with("host_vars/a/vault.yml", ENCRYPTED_FILE)
            .with("host_vars/c", "ansible_password: !unsafe '{{ odd'")
    };
    let config = "{roster: ansible, roster_vault_password_file: '@/password'}";
    let hosts = with_password(config, "sesame\n").hosts();
    assert_eq!((hosts[0].user.as_deref(), &hosts[0].passwd), (Some("hidden"), &Some(Password::new("0pen"))));
    assert_eq!(hosts[1].sudo_passwd, Some(Password::new("s3cret")));
    assert!(
        hosts.iter().all(|host| host.minion_opts == yaml::load("form: ['{{ .Time }}']").unwrap().as_map().cloned())
    );
    assert_eq!(with_password(config, "wrong").error(), "host_vars/a/vault.yml: the password does not open this vault");

    let locked = with_password("roster: ansible", "");
    assert_eq!(locked.resolve(&glob("c")).unwrap().hosts[0].passwd, Some(Password::new("{{ odd")));
    assert!(locked.resolve(&glob("a")).unwrap_err().starts_with("host_vars/a/vault.yml: it is encrypted; name"));
    assert!(
        locked.resolve(&glob("b")).unwrap_err().starts_with("roster:2: ansible_become_pass of 'b': it is encrypted")
    );
}
