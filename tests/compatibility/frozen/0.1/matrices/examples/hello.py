import greeting

greeting.say()
