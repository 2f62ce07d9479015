# Model-written. An app's practice covers its elements, and is none of its tasks.
version: 1
device: https://starter.invalid/
max_steps: 10
allow: [send, delete]

apps:
  clock:
    start: {open: clock}
    practice:
      - instruction: Set an alarm for 20:00 on Fridays, and then delete the Reading alarm.
        solution:
          - tap: "+"
          - text: {into: Time, text: "20:00"}
          - tap: Fri
          - tap: Save
          - long_press: Reading
      - instruction: Add a world clock for Cairo, and show seconds.
        solution: [tap: World, tap: "+", tap: Cairo, tap: "⋮", tap: Show seconds]
    notes: Tap an alarm to edit it. Long-press an alarm to delete it.
    documents:
      - {id: plus, tap: "Adds an alarm, or on the World tab a city."}
      - {id: more, tap: "Opens the settings, which have the clock's style."}
      - {label: "On", tap: Switches this row's alarm on or off.}
      - {label: World, tap: Shows the clocks of other cities.}
      - {id: time, text: "Takes a 24-hour time, such as 18:05."}
      - {label: Save, tap: "Stores the alarm. Without it, changes are lost."}
      - {id: style, tap: Opens a menu of styles.}
  mail:
    start: {open: mail}
    practice:
      - instruction: Star the message from the Bank, archive the one from the Bakery, and find the one about the car.
        solution:
          - tap: {text: Star, row: Bank}
          - swipe: {from: Bakery, direction: left, distance: long}
          - text: {into: Search, text: car}
          - enter
          - tap: Garage
      - instruction: Begin a reply to the Choir, and keep it as a draft.
        solution:
          - tap: Choir
          - tap: Reply
          - text: {into: Message, text: See you there}
          - tap: "▤"
    notes: Swipe a message to the left to archive it. Older messages lie below.
    documents:
      - {id: search, text: Filters the inbox once Enter is pressed.}
      - {label: Star, tap: Stars this row's message.}
      - {label: Compose, tap: Begins a new message.}
      - {label: Reply, tap: Begins a reply with its address and subject filled in.}
      - {id: keep, tap: "Saves the message as a draft, without sending it."}
  photo:
    start: {open: photo}
    practice:
      - instruction: Lower the contrast and the saturation, and save.
        solution:
          - tap: "☀"
          - swipe: {from: Contrast, direction: left}
          - tap: "◑"
          - swipe: {from: Saturation, direction: left}
          - tap: Save
      - instruction: Try the Sepia filter, a rotation and a caption.
        solution:
          - tap: "✦"
          - tap: Sepia
          - tap: "▣"
          - tap: Rotate right
          - tap: T
          - text: {into: Caption, text: Hello}
          - enter
    notes: An edit counts only once it is saved. Swipe a slider to the right for more, and to the left for less.
    documents:
      - {label: "☀", tap: Shows the sliders for brightness and contrast.}
      - {label: "◑", tap: Shows the slider for saturation.}
      - {label: "✦", tap: "Shows the filters, of which Mono is black and white."}
      - {label: "▣", tap: "Shows rotation, and the square crop."}
      - {label: T, tap: Shows the caption's field.}
      - {id: caption, text: Puts the text on the photo once Enter is pressed.}

tasks:
  - name: alarm-add
    app: clock
    instruction: Set an alarm for 07:30 with the label Gym.
    checks: {page: "app.alarms.length == 5 && app.alarms.some(a => a.time == '07:30' && a.label == 'Gym' && a.on)"}
    milestones: [address: "#edit", element: {id: time, value: "07:30"}, element: {id: label, value: Gym}]
    solution:
      - tap: "+"
      - text: {into: Time, text: "07:30"}
      - text: {into: Label, text: Gym}
      - tap: Save
  - name: alarm-off
    app: clock
    instruction: Turn the Yoga alarm off, and leave the others on.
    checks: {page: "app.alarms.length == 4 && app.alarms.every(a => a.on == (a.label != 'Yoga'))"}
    solution: [tap: {text: "On", row: Yoga}]
  - name: alarm-edit
    app: clock
    instruction: Make the Work alarm ring on Saturdays too, without vibration.
    checks: {page: "app.alarms.some(a => a.label == 'Work' && a.days.join() == 'Mon,Tue,Wed,Thu,Fri,Sat' && !a.vibrates)"}
    milestones: [element: {id: label, value: Work}, element: {text: Sat, checked: true}, element: {text: Vibrate, checked: false}]
    solution: [tap: Work, tap: Sat, tap: Vibrate, tap: Save]
  - name: alarm-delete
    app: clock
    instruction: Delete the Nap alarm.
    checks: {page: "app.alarms.map(a => a.label).join() == 'Work,Yoga,Reading'"}
    solution: [long_press: Nap]
  - name: city-add
    app: clock
    instruction: Add a world clock for Tokyo.
    checks: {page: "app.cities.join() == 'London,Tokyo'"}
    milestones: [address: "#world", address: "#cities", element: Tokyo]
    solution:
      - tap: World
      - tap: "+"
      - swipe: {from: Lima, direction: up, distance: long}
      - swipe: {from: Nairobi, direction: up, distance: long}
      - tap: Tokyo
  - name: clock-style
    app: clock
    instruction: Change the clock's style to analog.
    checks: {page: "app.style == 'Analog' && !app.seconds"}
    milestones: {address: "#settings"}
    solution: [tap: "⋮", tap: Style, tap: Analog]

  - name: mail-send
    app: mail
    instruction: Send a message to team@example.com with the subject "Lunch" and the text "It's at noon, 100% sure".
    checks: {page: "app.sent.length == 1 && app.sent[0].to == 'team@example.com' && app.sent[0].subject == 'Lunch' && app.sent[0].body == \"It's at noon, 100% sure\""}
    milestones: [address: "#compose", element: {id: to, value: team@example.com}, element: {id: subject, value: Lunch}]
    solution:
      - tap: Compose
      - text: {into: To, text: team@example.com}
      - text: {into: Subject, text: Lunch}
      - text: {into: Message, text: "It's at noon, 100% sure"}
      - tap: Send
  - name: mail-reply
    app: mail
    instruction: Read the Landlord's message, and reply as it asks.
    checks: {page: "app.sent.length == 1 && app.sent[0].to == 'landlord@example.com' && app.sent[0].body.includes('4471')"}
    milestones: [element: the door code is, element: {id: to, value: landlord@example.com}]
    solution: [tap: Landlord, tap: Reply, text: {into: Message, text: "4471"}, tap: Send]
  - name: mail-star
    app: mail
    instruction: Star the message that has the boarding pass.
    checks: {page: "app.messages.every(m => m.starred == (m.from == 'Airline'))"}
    milestones: {element: Boarding pass}
    solution: [text: {into: Search, text: boarding}, enter, tap: Star]
  - name: mail-archive
    app: mail
    instruction: Archive the message from the Gym.
    checks: {page: "app.messages.every(m => m.folder == (m.from == 'Gym' ? 'archive' : 'inbox'))"}
    solution: [swipe: {from: Gym, direction: left, distance: long}]
  - name: mail-delete
    app: mail
    instruction: Delete the message that promises a prize.
    checks: {page: "app.messages.every(m => m.folder == (m.from == 'Prizes' ? 'bin' : 'inbox'))"}
    milestones: {element: Claim your cruise}
    solution: [tap: Prizes, tap: Delete]
  - name: mail-draft
    app: mail
    instruction: Save a draft with the subject "Café plans", and send nothing.
    checks: {page: "app.sent.length == 0 && app.drafts.some(d => d.subject == 'Café plans')"}
    milestones: [address: "#compose", element: {id: subject, value: Café plans}]
    solution: [tap: Compose, text: {into: Subject, text: Café plans}, tap: "▤"]

  - name: photo-brighten
    app: photo
    instruction: Raise the photo's brightness to at least 20, and save it.
    checks: {page: "app.saved?.brightness >= 20"}
    milestones: [element: Brightness, page: "app.edits.brightness >= 20"]
    solution: [tap: "☀", swipe: {from: Brightness, direction: right}, tap: Save]
  - name: photo-mono
    app: photo
    instruction: Make the photo black and white with a filter, and save it.
    checks: {page: "app.saved?.filter == 'Mono'"}
    milestones: [element: Mono, page: "app.edits.filter == 'Mono'"]
    solution: [tap: "✦", tap: Mono, tap: Save]
  - name: photo-frame
    app: photo
    instruction: Crop the photo to a square, turn it upside down, and save it.
    checks: {page: "app.saved?.square && app.saved.turns == 2"}
    milestones: [element: Square, page: app.edits.square, page: "app.edits.turns == 2"]
    solution: [tap: "▣", tap: Square, tap: Rotate right, tap: Rotate right, tap: Save]
  - name: photo-caption
    app: photo
    instruction: Give the photo the caption "Summer", and save it.
    checks: {page: "app.saved?.caption == 'Summer'"}
    milestones: [element: {id: caption}, page: "app.edits.caption == 'Summer'"]
    solution: [tap: T, text: {into: Caption, text: Summer}, enter, tap: Save]

  - {name: improve-lake, app: photo, instruction: Improve this photo., open_ended: true}
  - {name: improve-dunes, app: photo, instruction: Improve this photo., open_ended: true, start: {open: "photo?dunes"}}
  - {name: improve-meadow, app: photo, instruction: Improve this photo., open_ended: true, start: {open: "photo?meadow"}}
