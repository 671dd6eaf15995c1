//! What the API must refuse. Each test aims at a daemon and hosts of its own, and ends by showing that nothing ran.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::api::Test;
use crate::daemon::{Answer, Daemon, SECRET, at, config, eventually, expect, file_on};
use crate::fleet::Fleet;
use crate::site::{Finished, Site, Tool};

pub const TESTS: &[Test] = &[
    ("gate", no_route_or_client_runs_without_permission),
    ("acls", acls_bound_calls_jobs_and_events),
    ("allow-list", a_caller_chooses_nothing_about_ssh),
    ("bad-requests", bad_requests_get_their_cause),
    ("bad-config", a_bad_config_stops_the_start),
];

const CLIENTS: [&str; 6] = ["local", "local_async", "ssh", "ssh_async", "runner", "runner_async"];

/// A call that leaves `/ran` on h1.
fn marking(client: &str) -> String {
    match client {
        "runner" | "runner_async" => format!("client: {client}, fun: state.orchestrate, arg: [mark]"),
        "raw" => "client: ssh, tgt: h1, fun: echo >>/ran, raw_shell: true".into(),
        _ => format!("client: {client}, tgt: h1, fun: cmd.run, arg: [echo >>/ran]"),
    }
}

fn ensure_nothing_ran(fleet: &Fleet, site: &Site) -> Result<()> {
    let jobs = Finished::run(&mut site.invoke(&Tool::Brine, "run", &["jobs.list_jobs", "--out=json"]))?;
    ensure!(jobs.stdout.trim() == "{}" && file_on(fleet, 1, "/ran")?.is_empty(), "something ran: {jobs}");
    Ok(())
}

/// It holds the kinds of CVE-2020-25592, where any `eauth` or `token` passed, and CVE-2021-3144, where an expired
/// token passed once more.
fn no_route_or_client_runs_without_permission() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let more = "
netapi_allow_raw_shell: true
external_auth: {sharedsecret: {admin: [.*, '@runner', ssh._raw], weak: [test.ping]}}
reactor: [salt/netapi/hook*: 'salt://react.sls']";
    let site = Site::new(&fleet, &config(more)?)?;
    site.write("states/mark.sls", "mark: {salt.function: [name: cmd.run, tgt: h1, arg: [echo >>/ran]]}")?;
    site.write("states/react.sls", "mark: {local.cmd.run: [tgt: h1, arg: [echo >>/ran]]}")?;
    let daemon = Daemon::start(&site)?;
    let (admin, weak) = (daemon.log_in("admin")?, daemon.log_in("weak")?);
    let brief = format!("{{eauth: sharedsecret, username: admin, password: {SECRET}, token_expire: 0.001}}");
    let expired = daemon.request("POST /login", "", &brief)?.at("return:0:token")?.to_string();
    std::thread::sleep(std::time::Duration::from_millis(2));

    let mut requests: Vec<(&str, String)> = Vec::new();
    for client in CLIENTS.into_iter().chain(["raw"]) {
        requests.extend(["POST /", "POST /run"].map(|route| (route, format!("[{{{}}}]", marking(client)))));
    }
    requests.push(("POST /minions", format!("{{{}}}", marking("local"))));
    requests
        .extend(["GET /minions", "GET /minions/h1", "POST /hook", "POST /hook/a"].map(|route| (route, String::new())));
    let reading = ["GET /jobs/1", "GET /jobs", "GET /events", "GET /ws", "POST /logout"];
    for token in [&expired, "", &"0".repeat(64), "../../daemon.lock", &admin[1..], &weak] {
        for (route, body) in &requests {
            daemon.request(route, token, body)?.says(401, "")?;
        }
        for client in CLIENTS {
            daemon.request("POST /run", "", &format!("{{{}, token: '{token}'}}", marking(client)))?.says(401, "")?;
        }
        for route in &reading[..if token == weak { 1 } else { reading.len() }] {
            daemon.request(route, token, "")?.says(401, "")?;
        }
    }
    daemon.request(&format!("GET /ws/{expired}"), "", "")?.says(401, "")?;
    daemon.request("POST /login", &admin, &format!("{{token: {admin}}}"))?.says(401, "")?;
    let claims = [
        "eauth: sharedsecret",
        "token: null, eauth: null",
        "token: true",
        "token: [a]",
        "eauth: auto, username: a1, password: x",
        "eauth: pam, username: a2, password: open sesame",
        "eauth: sharedsecret, username: admin, password: ''",
        "eauth: sharedsecret, username: admin, password: null",
        "eauth: sharedsecret, username: admin, password: open sesam",
        "eauth: sharedsecret, username: stranger, password: open sesame",
        "eauth: sharedsecret, username: weak, password: open sesame",
    ];
    for claim in claims {
        daemon.request("POST /run", "", &format!("{{{}, {claim}}}", marking("ssh")))?.says(401, "")?;
    }
    // One refused call keeps the whole request from starting.
    daemon
        .request("POST /", &weak, &format!("[{{client: ssh, tgt: h1, fun: test.ping}}, {{{}}}]", marking("ssh")))?
        .says(401, "")?;
    ensure_nothing_ran(&fleet, &site)?;

    // The same requests do run for one who may.
    for (route, body) in &requests {
        ensure!([200, 202].contains(&daemon.request(route, &admin, body)?.status), "{route} {body}\n{}", daemon.log());
    }
    eventually("each mark", || Ok((file_on(&fleet, 1, "/ran")?.len() == requests.len() - 2).then_some(())))?;

    for (more, status) in [("external_auth: null", 401), ("netapi_enable_clients: null", 400)] {
        let other = Site::new(&fleet, &config(more)?)?;
        let daemon = Daemon::start(&other)?;
        for client in CLIENTS {
            let call = format!(
                "{{{}, eauth: sharedsecret, username: admin{}, password: {SECRET}}}",
                marking(client),
                if status == 401 { client } else { "" }
            );
            daemon.request("POST /run", "", &call)?.says(status, "")?;
        }
        ensure!(!daemon.log().contains(r#""audit": "job""#));
    }
    daemon.stop()
}

fn acls_bound_calls_jobs_and_events() -> Result<()> {
    let fleet = Fleet::boot(2, "light")?;
    let more = "
netapi_allow_raw_shell: true
publisher_acl_blacklist: {modules: [test.echo]}
external_auth:
  sharedsecret:
    admin: [.*, '@runner']
    web: [h1: [test.ping, cmd.run: {args: [echo fine]}]]
    db: ['G@role:db': [test.ping]]";
    let site = Site::new(&fleet, &config(more)?)?;
    site.write("roster", "h1: {host: @H1@, priv: @KEY@}\nh2: {host: @H2@, priv: @KEY@, grains: {role: db}}")?;
    let daemon = Daemon::start(&site)?;
    let [admin, web, db] = ["admin", "web", "db"].map(|user| daemon.log_in(user).unwrap_or_default());
    let mut events = daemon.events(&web)?;
    let refused = [
        (&web, "tgt: '*', fun: test.ping"),
        (&web, "tgt: 'h1 or h2', tgt_type: compound, fun: test.ping"),
        (&web, "tgt: h, tgt_type: pcre, fun: test.ping"),
        (&web, "tgt: h3, fun: test.ping"),
        (&web, "tgt: h1, fun: cmd.run, arg: ['echo fine; echo >>/ran']"),
        (&web, "tgt: h1, fun: cmd.run, kwarg: {cmd: echo >>/ran}"),
        (&web, "tgt: h1, fun: cmd.run_all, arg: [echo fine]"),
        (&db, "tgt: '*', fun: test.ping"),
        (&admin, "tgt: h1, fun: echo >>/ran, raw_shell: true"),
        (&admin, "tgt: h1, fun: test.echo, arg: [a]"),
    ];
    for (token, call) in refused {
        daemon.request("POST /", token, &format!("{{client: ssh, {call}}}"))?.says(401, "may not")?;
    }
    expect(&daemon.call(&db, "{client: local, tgt: h2, fun: test.ping}")?, "h2: true")?;
    site.write("states/own.sls", "own: {test.nop: [seen: {{ opts.__master_opts__.external_auth | json }}]}")?;
    let calls = [
        ("slsutil.renderer, kwarg: {string: '{{ opts | json }}'}", false),
        ("config.get, arg: [__master_opts__]", false),
        ("config.items", false),
        ("state.show_sls, arg: [own]", true),
    ];
    for (call, is_shown) in calls {
        let answer = daemon.call(&admin, &format!("{{client: ssh, tgt: h1, fun: {call}}}"))?;
        ensure!(
            at(&answer, "h1:success")? == true.into() && answer.to_string().contains("G@role:db") == is_shown,
            "{answer}"
        );
    }
    daemon.call(&admin, "{client: ssh, tgt: h1, fun: test.arg, arg: [secret], jid: others}")?;
    daemon.request("POST /hook/secret", &admin, "")?.with_status(200)?;
    expect(&daemon.call(&web, "{client: local, tgt: h1, fun: cmd.run, arg: [echo fine], jid: own}")?, "h1: fine")?;

    let tags: Vec<_> = events.until("salt/job/own/ret/h1")?.into_iter().map(|(tag, _)| tag).collect();
    ensure!(tags == ["salt/job/own/new", "salt/job/own/ret/h1"], "{tags:?}");
    let listed = daemon.request("GET /jobs", &web, "")?.at("return:0")?;
    ensure!(listed.as_map().is_some_and(|jobs| jobs.len() == 1) && at(&listed, "own").is_ok(), "{listed}");
    daemon.request("GET /jobs/others", &web, "")?.says(401, "their own")?;
    daemon.request("GET /jobs/own", &admin, "")?.says(200, "fine")?;
    ensure!(file_on(&fleet, 1, "/ran")?.is_empty());

    // A reload takes a permission from a token that is out, and a faulty one changes nothing.
    let master = fs::read_to_string(site.home().join("master"))?;
    for (text, line, status) in
        [("{", "not reloaded", 200), (&master.replace("\"web\"", "\"other\""), "is reloaded", 401)]
    {
        site.write("master", text)?;
        daemon.signal(rustix::process::Signal::HUP)?;
        daemon.await_log(line)?;
        daemon.request("POST /", &web, "{client: local, tgt: h1, fun: test.ping}")?.says(status, "")?;
    }
    daemon.stop()
}

/// It holds the kinds of CVE-2020-16846, where `ssh_priv` reached a shell, and CVE-2021-3197, where a `ProxyCommand`
/// came in through some field.
fn a_caller_chooses_nothing_about_ssh() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let site = Site::new(&fleet, &config("rosters: ['@HOME@/rosters']")?)?;
    let harm = "touch @HOME@/harmed";
    site.write("elsewhere", &format!("h1: {{host: @H1@, ssh_options: [ProxyCommand={harm}]}}"))?;
    site.write("rosters/listed", "h1: {host: @H1@, priv: @KEY@}")?;
    let daemon = Daemon::start(&site)?;
    let token = &daemon.log_in("admin")?;
    let fields = [
        format!("ssh_priv: 'key|{harm} #'"),
        "ssh_priv: '@KEY@'".into(),
        format!("ssh_options: [ProxyCommand={harm}]"),
        format!("ssh_options: [pRoXyCoMmAnD={harm}]"),
        format!("ssh_user: 'root -o ProxyCommand={harm}'"),
        "ssh_user: -oProxyCommand".into(),
        format!("ssh_sudo_user: '$({harm})'"),
        format!("ssh_port: '22 -o ProxyCommand={harm}'"),
        "ssh_remote_port_forwards: '8888:127.0.0.1:22'".into(),
        format!("ssh_pre_hook: {harm}"),
        "ssh_pre_flight: '@HOME@/elsewhere'".into(),
        "ssh_run_pre_flight: true".into(),
        "ssh_log_file: '@HOME@/harmed'".into(),
        "ssh_key_deploy: true".into(),
        "ssh_update_roster: true".into(),
        "saltfile: '@HOME@/elsewhere'".into(),
        "rosters: ['@HOME@']".into(),
        "roster: exec".into(),
        "roster: scan".into(),
        "roster_file: '@HOME@/elsewhere'".into(),
        "roster_file: ../elsewhere".into(),
        "roster_file: '@HOME@/rosters/../elsewhere'".into(),
        "host: '@H1@'".into(),
    ];
    for client in &CLIENTS[..4] {
        for field in &fields {
            let name = field.split(':').next().unwrap_or_default();
            daemon
                .request("POST /", token, &site.fill(&format!("{{{}, {field}}}", marking(client))))?
                .says(400, name)?;
        }
        for target in ["root@@H1@", "@H1@", &format!("-oProxyCommand={harm}")] {
            let call = site.fill(&format!("{{client: {client}, tgt: '{target}', fun: test.ping}}"));
            daemon.request("POST /", token, &call)?.says(400, "no host of the roster")?;
        }
    }
    daemon.request("POST /", token, &format!("{{{}}}", marking("raw")))?.says(401, "netapi_allow_raw_shell")?;
    ensure_nothing_ran(&fleet, &site)?;
    ensure!(!site.home().join("harmed").exists());
    expect(&daemon.call(token, "{client: local, tgt: h1, fun: test.ping, roster_file: listed}")?, "h1: true")?;
    daemon.stop()
}

fn bad_requests_get_their_cause() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let limits =
        "max_queued_jobs: 2\nrest_cherrypy: {host: 127.0.0.1, port: 0, disable_ssl: true, max_connections: 20}";
    let site = Site::new(&fleet, &config(limits)?)?;
    let daemon = Daemon::start(&site)?;
    let token = &daemon.log_in("admin")?;
    let bomb: String = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let bodies: [(&str, Vec<u8>, u16, &str); 10] = [
        ("application/json", b"{\"a\": ".into(), 400, "line 1"),
        ("application/json", b"\xff".into(), 400, "UTF-8"),
        ("application/json", b"[1]".into(), 400, "mapping"),
        ("application/json", b"".into(), 400, "mapping"),
        ("application/json", "[".repeat(100_000).into(), 400, "JSON"),
        ("application/json", ("[".repeat(60) + &"]".repeat(60)).into(), 400, "nests"),
        ("application/json", vec![b' '; 3 << 20], 413, "max_request_body_size"),
        ("application/x-yaml", "[".repeat(100_000).into(), 400, "YAML"),
        ("application/x-yaml", format!("a0: &a0 x\n{bomb}").into(), 400, "aliases"),
        ("image/png", b"x".into(), 415, "JSON, YAML"),
    ];
    for (kind, body, status, cause) in bodies {
        daemon.exchange("POST /run", &[format!("Content-Type: {kind}")], &body)?.says(status, cause)?;
    }
    let nested = "( ".repeat(5000);
    let calls = [
        ("{tgt: h1, fun: test.ping}", "client is missing"),
        ("{client: wheel, fun: key.list}", "no client 'wheel'"),
        ("{client: ssh, fun: test.ping}", "tgt is missing"),
        ("{client: ssh, tgt: {a: b}, fun: test.ping}", "tgt"),
        ("{client: ssh, tgt: h1, fun: [a, b]}", "fun"),
        ("{client: ssh, tgt: h1, fun: 'a b'}", "fun"),
        ("{client: ssh, tgt: '(', tgt_type: pcre, fun: test.ping}", "regular expression"),
        (&format!("{{client: ssh, tgt: '{nested}', tgt_type: compound, fun: test.ping}}"), "not valid"),
        ("{client: ssh, tgt: h1, tgt_type: range, fun: test.ping}", "tgt_type"),
        ("{client: ssh, tgt: h1, fun: test.ping, kwarg: [1]}", "kwarg"),
        ("{client: ssh, tgt: h1, fun: test.ping, jid: ../x}", "not a job id"),
        ("{client: ssh, tgt: h1, fun: test.ping, timeout: -1}", "timeout"),
        ("{client: local, tgt: h1, fun: test.ping, batch: 2}", "batch"),
        ("{client: ssh_async, tgt: h1, fun: test.ping, ssh_passwd: x}", "ssh_passwd"),
        ("{client: runner_async, fun: no.such}", "no.such"),
    ];
    for (call, cause) in calls {
        daemon.request("POST /", token, call)?.says(400, cause)?;
    }
    daemon.request("GET /nowhere", token, "")?.says(404, "no such route")?;
    daemon.request("DELETE /jobs", token, "")?.says(405, "DELETE")?;
    daemon.request("POST /hook/a%0Adata:", token, "")?.says(400, "control")?;
    daemon.request("GET /jobs/%ff", token, "")?.says(400, "UTF-8")?;
    daemon.request(&format!("GET /events?token={token}"), token, "")?.says(400, "query")?;
    let mut noise = daemon.connect()?;
    noise.write_all(b"\x16\x03\x01 not HTTP\r\n\r\n")?;
    Answer::read(noise)?.with_status(400)?;
    ensure_nothing_ran(&fleet, &site)?;

    // A listener that reads nothing, while more is announced than its socket holds.
    let (deaf, mut awake) = (daemon.events(token)?, daemon.events(token)?);
    for _ in 0..12 {
        daemon.request("POST /hook/big", token, &format!("{{filler: {}}}", "x".repeat(500_000)))?.with_status(200)?;
        awake.next("salt/netapi/hook/big")?;
    }
    drop((deaf, awake));

    let slow = "{client: ssh_async, tgt: h1, fun: cmd.run, arg: ['until test -e /run/go; do sleep 0.05; done']}";
    let queued = [daemon.call(token, slow)?, daemon.call(token, slow)?];
    daemon.request("POST /", token, slow)?.says(503, "max_queued_jobs")?;
    Finished::run(&mut fleet.shell(1, "touch /run/go"))?;
    let idle: Vec<_> = (0..20).map(|_| daemon.connect()).collect::<Result<_>>()?;
    daemon.request("GET /health", "", "")?.says(503, "max_connections")?;
    drop(idle);
    eventually("room for a connection", || Ok((daemon.request("GET /health", "", "")?.status == 200).then_some(())))?;
    expect(&daemon.await_job(token, &at(&queued[1], "jid")?)?, "h1: ''")?;
    daemon.stop()
}

fn a_bad_config_stops_the_start() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let faults = [
        ("rest_cherrypy: {host: 127.0.0.1, port: 0}", "give ssl_crt and ssl_key"),
        ("rest_cherrypy: {host: 127.0.0.1, port: 0, disable_ssl: 'false'}", "give ssl_crt and ssl_key"),
        ("rest_cherrypy: {host: 127.0.0.1, port: 0, ssl_crt: /absent, ssl_key: /absent}", "/absent"),
        ("rest_cherrypy: {host: 127.0.0.1, port: 0, disable_ssl: true, ssl_cert_reqs: CERT_REQUIRED}", "ssl_cert_reqs"),
        ("external_auth: {ldap: {a: [.*]}}", "ldap"),
        ("external_auth: {sharedsecret: {a: ['(']}}", "not a regular expression"),
        ("external_auth: {file: {^filename: /absent}}", "/absent"),
        ("rest_cherrypy: {disable_ssl: true, authorised_ips: [127.0.0.1]}", "authorized_ips"),
        ("sharedsecret: ''", "no sharedsecret"),
        ("startup_states: always", "highstate, sls or top"),
        ("reactor: [just-a-tag]", "reactor"),
    ];
    for (more, cause) in faults {
        let site = Site::new(&fleet, &config(more)?)?;
        let link = site.home().join("salt-api");
        std::os::unix::fs::symlink(crate::site::brine(), &link)?;
        let finished = Finished::run(site.command(Path::new(&link)).args(["-c", "."]))?;
        ensure!(finished.exit == 1 && finished.mentions(cause) && finished.mentions("master:"), "{more}: {finished}");
    }
    Ok(())
}
