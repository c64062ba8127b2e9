from batchyard.agent.command import agent

agent(prog_name="batchyard agent")
