"""What the built-in app is called. It is database text, like any app's, so admins can change it."""

TEXTS = {
    "title": {
        "en": "Your own command",
        "de": "Eigener Befehl",
        "fr": "Votre propre commande",
        "es": "Comando propio",
        "pl": "Własne polecenie",
        "zh-hans": "自定义命令",
        "ar": "أمرك الخاص",
    },
    "description": {
        "en": "Upload a script or a program, and say how to run it.",
        "de": "Laden Sie ein Skript oder Programm hoch und geben Sie an, wie es gestartet wird.",
        "fr": "Envoyez un script ou un programme, et indiquez comment l’exécuter.",
        "es": "Suba un script o un programa e indique cómo ejecutarlo.",
        "pl": "Prześlij skrypt lub program i podaj, jak go uruchomić.",
        "zh-hans": "上传脚本或程序，并说明如何运行。",
        "ar": "ارفع نصًا برمجيًا أو برنامجًا، وحدّد طريقة تشغيله.",
    },
}
