history.transferProcessorMaxPollRPS: [{ value: 1000 }]
history.timerProcessorMaxPollRPS: [{ value: 1000 }]
system.enableActivityEagerExecution: [{ value: true }]
frontend.enableServerVersionCheck: [{ value: false }]
