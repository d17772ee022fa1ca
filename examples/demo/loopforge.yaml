agent: { command: sh scripted-agent.sh }
checks: node --test
