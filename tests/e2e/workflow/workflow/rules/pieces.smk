checkpoint split:
    output:
        directory("out/pieces"),
        touch("out/split.done"),
    shell:
        """
        mkdir -p {output[0]}/empty && cd {output[0]}
        printf '#!/bin/sh\necho run\n' > a.piece && chmod +x a.piece && ln -s a.piece b.piece
        """


def pieces(wildcards):
    folder = checkpoints.split.get().output[0]
    return sorted(expand(f"{folder}/{{n}}.piece", n=glob_wildcards(f"{folder}/{{n}}.piece").n))


rule join:
    input:
        each=pieces,
        folder="out/pieces",
    output:
        "out/joined.txt",
    shell:
        "(cat {input.each}; ls {input.folder}; {input.each[0]}) > {output}"


rule pour:
    output:
        pipe("poured"),
    group:
        "plumbing"
    shell:
        "seq 3 > {output}"


rule drain:
    input:
        "poured",
    output:
        temp("drained.txt"),
    group:
        "plumbing"
    shell:
        "sort -r {input} > {output}"


rule bottle:
    input:
        "drained.txt",
    output:
        "out/grouped.txt",
    group:
        "plumbing"
    shell:
        "cp {input} {output}"
