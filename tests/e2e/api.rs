//! The HTTP API, as its clients use it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use brine_value::{Value, json, yaml};

use crate::background::Background;
use crate::daemon::{Daemon, SECRET, at, config, eventually, expect, file_on};
use crate::fleet::Fleet;
use crate::site::{Finished, Site, Tool, brine};

pub type Test = (&'static str, fn() -> Result<()>);

pub const TESTS: &[Test] = &[
    ("pepper", pepper_and_the_command_line_take_turns),
    ("protocol", each_route_answers_as_salt_does),
    ("uyuni", salt_netapi_clients_requests_work),
    ("connections", connections_are_kept_and_the_roster_is_followed),
    ("passwords", htpasswd_and_pam_log_in),
    ("schemathesis", schemathesis_finds_no_server_error),
];

/// `tests/run` installs them.
fn client(name: &str) -> PathBuf {
    crate::repository().join("target/api-clients/bin").join(name)
}

fn pepper_and_the_command_line_take_turns() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let tls = "rest_cherrypy: {host: 127.0.0.1, port: 0, ssl_crt: '@HOME@/api.crt', ssl_key: '@HOME@/api.key'}";
    let site = Site::new(&fleet, &config(tls)?)?;
    // As in PostgreSQL's manual, this makes X.509 v1 with the name only in the CN.
    let recipe =
        "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout api.key -subj /CN=localhost |
        openssl x509 -req -signkey api.key -out api.crt";
    ensure!(Finished::run(site.command(Path::new("sh")).args(["-c", recipe]))?.exit == 0);
    site.write(
        "states/turn.sls",
        "
echo begin {{ pillar.who }} >>/var/log/turns: cmd.run
until test -e /run/go; do sleep 0.05; done: cmd.run
echo end {{ pillar.who }} >>/var/log/turns: cmd.run
",
    )?;
    let daemon = Daemon::start(&site)?;
    let pepper = |words: &[&str]| -> Command {
        let mut command = site.command(&client("pepper"));
        command.env("SSL_CERT_FILE", "api.crt").args(["-u", &format!("https://localhost:{}", daemon.port)]);
        command.args(["-a", "sharedsecret", "--username", "admin", "--password", SECRET]).args(words);
        command
    };
    let returned = |words: &[&str], path: &str| {
        let finished = Finished::run(&mut pepper(words))?;
        at(&json::load(&finished.stdout).with_context(|| finished.to_string())?, path)
    };

    let first = Background::start(&site, &["h1", "state.apply", "turn", "pillar={who: cli}"])?;
    eventually("the first job", || Ok(Some(file_on(&fleet, 1, "/var/log/turns")?).filter(|log| !log.is_empty())))?;
    let mut callers = Vec::new();
    for (who, flag) in
        [("ssh", "--client=ssh"), ("local", "--client=local"), ("run", "--run-uri"), ("polled", "--fail-if-incomplete")]
    {
        let mut command = pepper(&[flag, "-t", "120", "h1", "state.apply", "turn", &format!("pillar={{who: {who}}}")]);
        callers.push(command.stdout(Stdio::piped()).spawn()?);
    }
    let last = Background::start(&site, &["h1", "state.apply", "turn", "pillar={who: last}"])?;
    eventually("five jobs in the queue", || {
        let sessions = Finished::run(&mut site.invoke(&Tool::Brine, "run", &["session.list", "--out=json"]))?;
        Ok((at(&json::load(&sessions.stdout)?, "h1:waiting")?.as_list().map(<[_]>::len) == Some(5)).then_some(()))
    })?;
    expect(&returned(&["h1", "test.ping"], "return:0:h1:ret")?, "true")?;
    Finished::run(&mut fleet.shell(1, "touch /run/go"))?;
    for caller in callers {
        let output = caller.wait_with_output()?;
        let said = String::from_utf8(output.stdout)?;
        ensure!(output.status.success() && said.matches(r#""result": true"#).count() == 3, "{said}\n{}", daemon.log());
    }
    first.ends(true, "h1")?;
    last.ends(true, "h1")?;
    let log = file_on(&fleet, 1, "/var/log/turns")?;
    let mut turns: Vec<_> = log.lines().collect::<Vec<_>>().chunks(2).map(|turn| turn.join(", ")).collect();
    turns.sort();
    let wanted = ["cli", "last", "local", "polled", "run", "ssh"].map(|who| format!("begin {who}, end {who}"));
    ensure!(turns == wanted, "each job must run once, and alone. The host's log:\n{log}");

    expect(&returned(&["--client=runner", "manage.up"], "return:0:data:return")?, "[h1]")?;
    expect(&returned(&["h1", "state.single", "cmd.run", "exit 3"], "return:0:h1:retcode")?, "2")?;
    ensure!(Finished::run(&mut pepper(&["--password", "wrong", "h1", "test.ping"]))?.mentions("Authentication denied"));
    daemon.stop()
}

fn each_route_answers_as_salt_does() -> Result<()> {
    let fleet = Fleet::boot(2, "light")?;
    let site = Site::new(&fleet, &config("")?)?;
    site.write("states/orch.sls", "step: {salt.function: [name: test.ping, tgt: h2]}")?;
    let daemon = Daemon::start(&site)?;
    let form = "Content-Type: application/x-www-form-urlencoded".to_owned();
    let login = daemon.exchange(
        "POST /login",
        std::slice::from_ref(&form),
        b"eauth=sharedsecret&username=admin&password=open+sesame",
    )?;
    expect(&login.at("return:0:perms")?, "[.*, '@runner']")?;
    let token = &login.at("return:0:token")?.to_string();
    ensure!(
        login.head.contains(&format!("x-auth-token: {token}")) && login.head.contains(&format!("session_id={token};"))
    );
    let mut events = daemon.events(token)?;

    let cookie = format!("Cookie: other=1; session_id={token}");
    let answer = daemon.exchange(
        "POST /",
        &[form, cookie.clone()],
        b"client=local&tgt=h1&fun=test.arg&arg=1&arg=a%3D%5Bb%5D",
    )?;
    expect(&answer.at("return:0:h1")?, "{args: [1], kwargs: {a: [b]}}")?;
    let as_yaml = ["Content-Type: application/x-yaml".into(), "Accept: application/x-yaml".into(), cookie];
    let answer = daemon.exchange(
        "POST /",
        &as_yaml,
        b"- {client: local, tgt: '*', fun: test.ping}\n- {client: runner, fun: manage.down}",
    )?;
    ensure!(answer.body.starts_with("return:\n"), "{answer:?}");
    expect(&yaml::load(&answer.body)?, "return: [{h1: true, h2: true}, []]")?;
    let listed = daemon.call(
        token,
        "{client: local, tgt: [h2], fun: test.arg, arg: ['1', {__kwarg__: true, a: 1}], kwarg: {b: '2'}}",
    )?;
    expect(&listed, "h2: {args: ['1'], kwargs: {a: 1, b: '2'}}")?;
    let ran =
        daemon.call(token, "{client: ssh, tgt: h1, fun: cmd.run, arg: [echo hi], jid: own-1, metadata: {n: 7}}")?;
    expect(&ran, "h1: {id: h1, jid: own-1, fun: cmd.run, fun_args: [echo hi], retcode: 0, success: true, return: hi}")?;
    daemon
        .request("POST /", token, "{client: ssh, tgt: h1, fun: test.ping, jid: own-1}")?
        .says(409, "not run again")?;
    expect(&at(&events.next("salt/job/own-1/new")?, "minions")?, "[h1]")?;
    let event = events.next("salt/job/own-1/ret/h1")?;
    expect(
        &["return", "user", "metadata:n"].map(|key| at(&event, key).unwrap_or_default()).to_vec().into(),
        "[hi, admin, 7]",
    )?;
    let audit = daemon.await_log(r#""jid": "own-1""#)?;
    ensure!(
        [r#""user": "admin""#, "127.0.0.1", "cmd.run", r#""hosts": "h1""#].iter().all(|part| audit.contains(part)),
        "{audit}"
    );

    let started = daemon.call(token, "{client: ssh_async, tgt: '*', fun: test.arg, kwarg: {keys: {1: one}}}")?;
    expect(&at(&started, "minions")?, "[h1, h2]")?;
    expect(&at(&daemon.await_job(token, &at(&started, "jid")?)?, "h2:kwargs:keys")?, "{'1': one}")?;
    let started = daemon.request("POST /minions", token, "{tgt: h2, fun: test.echo, arg: [a]}")?.with_status(202)?;
    expect(&daemon.await_job(token, &started.at("return:0:jid")?)?, "h2: a")?;
    expect(&daemon.request("GET /minions/h2", token, "")?.at("return:0:h2:id")?, "h2")?;
    let jid = at(&daemon.call(token, "{client: runner_async, fun: state.orchestrate, mods: orch}")?, "jid")?;
    expect(&at(&events.next(&format!("salt/run/{jid}/ret"))?, "return:retcode")?, "0")?;
    expect(&daemon.request("GET /jobs/", token, "")?.at("return:0:own-1:User")?, "admin")?;
    daemon.request("GET /jobs/1", token, "")?.says(404, "no job 1")?;

    // A caller that hangs up.
    let call = "{client: local, tgt: h1, fun: cmd.run, arg: ['until test -e /run/go; do sleep 0.05; done; echo whole'], jid: left}";
    let caller = daemon.send_json("POST /", token, call)?;
    events.next("salt/job/left/new")?;
    drop(caller);
    Finished::run(&mut fleet.shell(1, "touch /run/go"))?;
    expect(&daemon.await_job(token, &"left".into())?, "h1: whole")?;

    Background::start(&site, &["h2", "test.echo", "typed", "--jid", "typed"])?.ends(true, "typed")?;
    expect(&at(&events.next("salt/job/typed/ret/h2")?, "return")?, "typed")?;
    daemon.request("POST /hook/a/b", token, "{x: 1}")?.says(200, "true")?;
    let hook = events.next("salt/netapi/hook/a/b")?;
    expect(&at(&hook, "post")?, "{x: 1}")?;
    ensure!(at(&hook, "headers:Content-Type").is_ok() && !hook.to_string().contains(token), "{hook}");
    daemon.request("GET /metrics", "", "")?.says(200, "brine_logins_total{result=\"accepted\"} 1\n")?;
    daemon.request("GET /health", "", "")?.says(200, "ok")?;
    ensure!(!daemon.log().contains(token) && !daemon.log().contains("sesame"));

    daemon.stop()?;
    let stored = Finished::run(site.command(Path::new("grep")).args(["-rl", token, "root"]))?;
    let named = Finished::run(site.command(Path::new("find")).arg("root"))?;
    ensure!(stored.exit == 1 && !named.mentions(token), "the token is stored: {stored}");
    let daemon = Daemon::start(&site)?;
    let mut events = daemon.events(token)?;
    daemon.request("POST /logout", token, "")?.says(200, "Your token has been cleared")?;
    daemon.request("GET /jobs", token, "")?.says(401, "unknown")?;
    ensure!(events.next("*").is_err(), "a listener outlived its token");
    daemon.stop()
}

/// The fields are those of `SaltSSHConfig`, and the WebSocket that of `WebSocketEventStream`.
fn salt_netapi_clients_requests_work() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let more = "
rosters: ['@HOME@/rosters']
ssh_priv: '@KEY@'
netapi_allow_raw_shell: true
external_auth: {sharedsecret: {admin: [.*, ssh._raw]}}";
    let site = Site::new(&fleet, &config(more)?)?;
    site.write("rosters/new", "fresh: {host: '@H1@'}\ndown: {host: '@H1@', port: 1}")?;
    let daemon = Daemon::start(&site)?;
    let token = &daemon.log_in("admin")?;
    let mut socket = BufReader::new(daemon.connect()?);
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    write!(socket.get_mut(), "GET /ws/{token} HTTP/1.1\r\nHost: api\r\n{upgrade}\r\n\r\n")?;
    let head: Vec<_> = socket.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    ensure!(head.first().is_some_and(|status| status.contains(" 101 ")), "{head:?}");
    socket.get_mut().write_all(&[b"\x81\x96\0\0\0\0", &b"websocket client ready"[..]].concat())?;

    let run = |fields: &str| {
        let usual = "client: ssh, username: admin, password: open sesame, eauth: sharedsecret, tgt_type: list, roster: flat,
            roster_file: '@HOME@/rosters/new', ssh_priv: '@KEY@', ssh_user: deploy, ssh_sudo: true, ignore_host_keys: true,
            refresh_cache: true, ssh_wipe: true, rand_thin_dir: false, ssh_max_procs: 50, extra_filerefs: 'salt://a', ssh_key_deploy: false";
        daemon.request("POST /run", "", &site.fill(&format!("[{{{usual}, {fields}}}]")))?.with_status(200)
    };
    let answer = run("tgt: [fresh, down], fun: cmd.run, kwarg: {cmd: 'echo $SUDO_USER; id -un'}")?;
    expect(&answer.at("return:0:fresh:return")?, r#""deploy\nroot""#)?;
    ensure!(
        answer.at("return:0:fresh:fun_args:0")?.as_str().is_some()
            && answer.body.contains("ignore_host_keys has no effect")
    );
    expect(&answer.at("return:0:down:retcode")?, "255")?;
    let touched =
        daemon.call(token, "{client: local, tgt: '*', fun: file.touch, arg: [/no/such/file], roster_file: new}")?;
    expect(&vec![at(&touched, "down")?, at(&touched, "fresh:retcode")?].into(), "[false, 1]")?;
    expect(&run("tgt: [fresh], fun: echo raw, raw_shell: true")?.at("return:0:fresh:stdout")?, r#""raw\n""#)?;

    let mut frame = [0; 4];
    socket.read_exact(&mut frame)?;
    let mut message = vec![0; u16::from_be_bytes([frame[2], frame[3]]).into()];
    socket.read_exact(&mut message)?;
    let event = json::load(String::from_utf8(message)?.strip_prefix("data: ").context("no data")?)?;
    expect(&at(&event, "data:fun")?, "cmd.run")?;
    ensure!(!daemon.log().contains(token));
    daemon.stop()
}

fn connections_are_kept_and_the_roster_is_followed() -> Result<()> {
    let fleet = Fleet::boot(2, "light")?;
    let site = Site::new(&fleet, &config("")?)?;
    let entry = |host| format!("web: {{host: @H{host}@, priv: @KEY@}}");
    site.write("roster", &entry(1))?;
    let daemon = Daemon::start(&site)?;
    let token = &daemon.log_in("admin")?;
    let connection =
        || at(&daemon.call(token, "{client: local, tgt: web, fun: cmd.run, arg: [echo $SSH_CONNECTION]}")?, "web");
    let first = connection()?;
    ensure!(first.to_string().contains(&Fleet::address(1)) && connection()? == first, "{first} was not kept");
    Finished::run(&mut fleet.shell(1, "pkill -f '^sshd: roo[t]'"))?;
    let second = connection()?;
    ensure!(second != first && second.to_string().contains(&Fleet::address(1)), "{second}");
    site.write("roster", &entry(2))?;
    ensure!(connection()?.to_string().contains(&Fleet::address(2)), "the changed roster was not noticed");

    site.write("roster", "web: {host: @H2@, priv: @KEY@, passwd: tide-pool}")?;
    site.write("pillar/top.sls", "base: {web: [p]}")?;
    site.write("pillar/p.sls", "word: tide-pool")?;
    for (call, wanted) in
        [("cmd.run, arg: [echo tide-pool]", "web: '********'"), ("pillar.get, arg: [word]", "web: tide-pool")]
    {
        expect(&daemon.call(token, &format!("{{client: local, tgt: web, fun: {call}}}"))?, wanted)?;
    }
    site.write("roster", &entry(2))?;

    // More at once than sshd would let log in.
    let call = |number| {
        daemon.send_json("POST /", token, &format!("{{client: local, tgt: web, fun: test.echo, arg: [n{number}]}}"))
    };
    for (number, caller) in (0..40).map(call).collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
        expect(&crate::daemon::Answer::read(caller)?.at("return:0")?, &format!("web: n{number}"))?;
    }
    let master = fs::read_to_string(site.home().join("master"))?;
    site.write("master", &master.replacen('{', r#"{"ssh_idle_timeout": 0.2,"#, 1))?;
    daemon.signal(rustix::process::Signal::HUP)?;
    daemon.await_log("the config is reloaded")?;
    connection()?;
    eventually("the idle connections to close", || {
        Ok((Finished::run(&mut fleet.shell(2, "pgrep -f '^sshd: roo[t]'"))?.exit == 1).then_some(()))
    })?;
    daemon.stop()
}

/// The daemon runs inside a host, whose PAM and users are the test's to use.
fn htpasswd_and_pam_log_in() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let root = fleet.folder.join("h1/root");
    fs::copy(brine(), root.join("usr/local/bin/brine"))?;
    fs::create_dir_all(root.join("etc/salt"))?;
    let hash = Finished::run(Command::new("openssl").args(["passwd", "-apr1", "fine"]))?.stdout;
    fs::write(root.join("etc/salt/users"), format!("\u{feff}# Users\r\n\r\nann:{}\r\nbob:{hash}", hash.trim()))?;
    let master = "
rest_cherrypy: {host: 127.0.0.1, port: 8000, disable_ssl: true}
external_auth:
  pam: {ops%: [test.ping], deploy: [.*]}
  file: {^filename: /etc/salt/users, ^filetype: htpasswd, ann: [grains.*]}";
    fs::write(root.join("etc/salt/master"), master)?;
    let script = r#"
        /usr/local/bin/brine serve & trap "kill $!" EXIT
        until curl -so /dev/null localhost:8000; do kill -0 $! || exit; sleep 0.05; done
        try() { curl -sw '\n%{http_code}' localhost:8000/login -d eauth="$1" -d username="$2" -d password="$3" | grep -o '"perms.*]}]\|^401$'; }
        try pam ops ops; try pam ops wrong; try pam deploy ''; try pam nobody-else ops
        try file ann fine; try file ann wrong; try file bob fine; try file ops ops
        token() { curl -s localhost:8000/login -d eauth="$1" -d username="$2" -d password="$3" | grep -o '[0-9a-f]\{64\}'; }
        use() { curl -so /dev/null -w '%{http_code}\n' -H "X-Auth-Token: $1" localhost:8000/jobs; }
        ann=$(token file ann fine); use $ann; sed -i /^ann/d /etc/salt/users; use $ann
        groupadd night; gpasswd -a ops night >/dev/null; sed -i s/ops%/night%/ /etc/salt/master; kill -HUP $!
        until curl -s localhost:8000/metrics | grep -q 'done"} 1'; do sleep 0.05; done
        ops=$(token pam ops ops); use $ops
        gpasswd -d ops night >/dev/null; use $ops; gpasswd -a ops night >/dev/null
        usermod -L ops; use $ops; usermod -U ops; use $ops
        chage -E 1 ops; use $ops; try pam ops ops"#;
    let finished = Finished::run(&mut fleet.shell(1, script))?;
    let wanted =
        [r#""perms": ["test.ping"]}]"#, "401", "401", "401", r#""perms": ["grains.*"]}]"#, "401", "401", "401"];
    let with_tokens = ["200", "401", "200", "401", "401", "200", "401", "401"];
    ensure!(finished.stdout.lines().eq(wanted.into_iter().chain(with_tokens)), "{finished}");
    Ok(())
}

/// The only host is the fleet's, and its user may call nothing that changes it. `EXAMPLES` asks for a longer run.
fn schemathesis_finds_no_server_error() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let site = Site::new(
        &fleet,
        &config("external_auth: {sharedsecret: {admin: [test.(ping|arg|echo), grains.items, event.send, '@jobs']}}")?,
    )?;
    let daemon = Daemon::start(&site)?;
    let document = daemon.request("GET /openapi.json", "", "")?.at("paths")?;
    let source = fs::read_to_string(crate::repository().join("crates/api/src/http/routes.rs"))?;
    let routed = source
        .split(".route(\"")
        .skip(1)
        .filter_map(|rest| Some(Value::from(rest.split_once('"')?.0.replace('*', ""))));
    let (mut routed, mut documented): (Vec<_>, Vec<_>) =
        (routed.collect(), document.as_map().context("no paths")?.keys().cloned().collect());
    routed.sort_by_key(Value::to_string);
    documented.sort_by_key(Value::to_string);
    ensure!(routed == documented, "{routed:?} are routed, and {documented:?} documented");

    let (token, examples) = (daemon.log_in("admin")?, std::env::var("EXAMPLES").unwrap_or_else(|_| "10".into()));
    let mut command = site.command(&client("schemathesis"));
    command.args([
        "run",
        &format!("http://127.0.0.1:{}/openapi.json", daemon.port),
        "-H",
        &format!("X-Auth-Token: {token}"),
    ]);
    command.args([
        "--checks",
        "not_a_server_error,response_schema_conformance,content_type_conformance",
        "--seed",
        "1",
    ]);
    // One never ends, and the other would end the token.
    command.args([
        "--exclude-path",
        "/events",
        "--exclude-path",
        "/logout",
        "--suppress-health-check",
        "all",
        "-n",
        &examples,
    ]);
    let finished = Finished::run(command.args(["--phases", "examples,fuzzing"]))?;
    ensure!(finished.exit == 0 && daemon.log().contains(r#""audit": "job""#), "{finished}");
    daemon.stop()
}
