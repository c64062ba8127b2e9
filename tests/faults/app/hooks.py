"""Each line of the text is a job. The long hooks tell the run's proxy that they are under way."""

import socket


def announce(phase, port):
    with socket.create_connection(("127.0.0.1", port)) as proxy:
        proxy.sendall(f"GET /hook/{phase} HTTP/1.0\r\n\r\n".encode())
        proxy.recv(1000)


def prepare_batch(batch):
    announce("preparation", batch.params["port"])
    for number, line in enumerate(batch.files["text"].read_bytes().splitlines()):
        (path := batch.workdir / str(number)).write_bytes(line)
        batch.add_job(str(number), files={"piece": path})


def prepare_job(job):
    job.params["salt"] = f"salt-{job.name}"


def prepare_outputs(package):
    announce("packaging", package.params["port"])
    (path := package.workdir / "names").write_text("".join(f"{r.name}\n" for r in package.results))
    package.add_file("names", path)
